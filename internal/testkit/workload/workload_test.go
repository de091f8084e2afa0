package workload

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/internal/testkit/peer"
)

func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] != "worker" {
		os.Exit(m.Run())
	}
	if err := Serve(context.Background(), aeron.Config{}, os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func startPair(t *testing.T) (pair Pair) {
	t.Helper()
	dir := aerontest.Start(t).Dir()
	for _, w := range []*Worker{&pair.A, &pair.B} {
		var err error
		if w.Process, err = peer.Native(os.Args[0], "worker").Start(nil, "aeron.dir="+dir); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(w.Kill)
	}
	return pair
}

func open(t *testing.T, pair Pair, stream, publishers int, concurrent bool) {
	t.Helper()
	const channel = "aeron:ipc?term-length=64k"
	if err := pair.Open(t.Context(), Route{stream, channel, []string{channel}, publishers, concurrent}); err != nil {
		t.Fatal(err)
	}
}

func TestEveryAPIDeliversWhatWasSent(t *testing.T) {
	pair, sends := startPair(t), strings.Fields("offer offerv claim batch send")
	receives := strings.Fields("poll controlled image bounded bounded-controlled block assembler controlled-assembler receive messages consume")
	for i, receive := range receives {
		flood := Flood{sends[min(i/2, len(sends)-1)], receive, []int{8, 33, 1000}, 1, Backoff, Backoff, i%3 == 0}
		concurrent := i%2 == 1
		if concurrent {
			flood.Senders = 2
		}
		open(t, pair, i, flood.Senders, concurrent)
		if perSecond, err := pair.Throughput(t.Context(), flood, time.Millisecond); perSecond <= 0 || err != nil {
			t.Fatalf("%+v: %v a second, %v", flood, perSecond, err)
		}
		if err := pair.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLatencyHasASampleForEachPing(t *testing.T) {
	pair := startPair(t)
	open(t, pair, 1, 1, false)
	open(t, pair.Reverse(), 2, 1, false)
	for _, ping := range []Ping{{API: "poll", Size: 1}, {API: "receive", Size: 4000, Garbage: 64}, {API: "poll", Size: 4000, Rate: 1000}} {
		length := time.Minute
		if ping.Count = 20; ping.Rate > 0 {
			length = 20 * time.Millisecond
		}
		if samples, err := pair.Latency(t.Context(), ping, length); err != nil || len(samples) != 20 || samples[0] < 0 {
			t.Fatalf("%+v: %v, %v", ping, samples, err)
		}
	}
}

func TestFeedHasADelayForEachMessage(t *testing.T) {
	pair := startPair(t)
	open(t, pair, 1, 1, false)
	for _, api := range []string{"poll", "consume"} {
		feed, start := Feed{api, []int{16, 1000}, []int{2, 100}, []int{1e3, 9e3}, Backoff}, time.Now()
		samples, err := pair.Delays(t.Context(), feed, feed.Messages(30*time.Microsecond))
		if err != nil || len(samples) != 306 || samples.Quantile(1) <= 0 || samples.Quantile(1) > time.Since(start) {
			t.Fatalf("%s: %v, %v", api, samples, err)
		}
	}
}

func TestCheckNoticesAWrongMessage(t *testing.T) {
	pair := startPair(t)
	open(t, pair, 1, 1, false)
	if err := pair.Exchange(t.Context(), []int{0, 5000}, 50); err != nil {
		t.Fatal(err)
	}
	if _, err := pair.A.Call(t.Context(), "write sizes=0,9 count=1"); err != nil {
		t.Fatal(err)
	}
	_, _, err := pair.together(t.Context(), "write sizes=9 count=1", "check sizes=0,9 count=2")
	if err == nil || !strings.Contains(err.Error(), "message 1 differs") {
		t.Fatalf("the right length with the wrong bytes gave %v", err)
	}
}

func TestTallyNoticesAGap(t *testing.T) {
	for _, length := range []int{1, SequenceLength} {
		counted := newTally()
		for _, sequence := range []byte{0, 1, 3} {
			counted.see([]byte{sequence, 0, 0, 0, 0, 0, 0, 0}[:length])
		}
		if _, err := counted.result(); err == nil {
			t.Errorf("a gap in %d-byte messages went unnoticed", length)
		}
	}
}

func TestQuantilesAndFormats(t *testing.T) {
	samples := Sorted([]int64{4000, 999_600, 1, 20})
	got := fmt.Sprintln(FormatTime(samples.Quantile(0)), FormatTime(samples.Quantile(0.5)), FormatTime(samples.Quantile(0.51)),
		FormatTime(samples.Quantile(1)), FormatRate(41_249_000), ThreeDigits(1234.5), ThreeDigits(0.000012345))
	if want := "1 ns 20 ns 4 µs 1 ms 41.2 M/s 1230 0.0000123\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSumWordsReadsEveryByte(t *testing.T) {
	for length := SequenceLength; length < 100; length++ {
		for i := range length {
			data := make([]byte, length)
			if data[i] = 1; sumWords(data) == 0 {
				t.Fatalf("byte %d of %d was not read", i, length)
			}
		}
	}
}
