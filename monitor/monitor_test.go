package monitor

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/shm"
)

func TestWhoHoldsThePublisher(t *testing.T) {
	const at = 10 * termLength // the publisher's position
	remote := netip.MustParseAddrPort("192.0.2.7:4000")
	for want, build := range map[string]func(*fixture){
		"held by slow (pid 2), 32768 behind": func(f *fixture) {
			p := f.publication("aeron:ipc", at, at)
			f.subscriber(p, "fast", at)
			f.subscriber(p, "slow", at-window)
			f.subscriber(p, "untethered and dropped", 0)
		},
		"free of caught up (pid 2), 0 behind": func(f *fixture) {
			f.subscriber(f.publication("aeron:ipc", at, at), "caught up", at)
		},
		"free of read after the publisher was (pid 2), 0 behind": func(f *fixture) {
			f.subscriber(f.publication("aeron:ipc", at, at+window), "read after the publisher was", at+64)
		},
		"held by receiver 192.0.2.7:4000, 40000 behind": func(f *fixture) {
			p := f.publication("aeron:udp?control=a:1", at, at)
			f.send(p, at-window, at-window).SetReceiver(remote, at-40000)
			f.subscriber(p, "fast spy", at)
			f.subscriber(f.image("aeron:udp?control=b:1", 1, at-window), "fast local", at-window)
		},
		"held by a remote receiver, 32768 behind": func(f *fixture) {
			f.send(f.publication("aeron:udp?endpoint=a:1", at, at), at-window, at-window+1000)
		},
		"held by this driver's sender, 32768 behind": func(f *fixture) {
			f.send(f.publication("aeron:udp?endpoint=a:1", at, at), at-window, at).SetReceiver(remote, at-window)
		},
		"held by slow spy (pid 2), 32768 behind": func(f *fixture) {
			p := f.publication("aeron:udp?endpoint=a:1", at, at)
			f.send(p, at, at+window).SetReceiver(remote, at)
			f.subscriber(p, "slow spy", at-window)
		},
		"held by over loopback (pid 2), 65536 behind": func(f *fixture) {
			f.send(f.publication("aeron:udp?endpoint=localhost:1", at, at), at-window, at-window).SetReceiver(remote, at-window)
			f.subscriber(f.image("aeron:udp?endpoint=127.0.0.1:1", 1, at-window), "over loopback", at-2*window)
		},
	} {
		f := newFixture(t, t.TempDir())
		build(f)
		streams := f.snapshot().Streams
		if len(streams) != 1 {
			t.Fatalf("%s: %d streams", want, len(streams))
		}
		s, verb := streams[0], "free of"
		if s.Publisher.BackPressured {
			verb = "held by"
		}
		if got := fmt.Sprintf("%s %v, %d behind", verb, s.Slowest, s.Lag()); got != want || s.Position != at {
			t.Errorf("at %d, %s; want %s", s.Position, got, want)
		}
	}
}

func TestStreamsThatShareTheirIDsStayApart(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.subscriber(f.publication("aeron:ipc", 64, window), "local", 0)
	f.send(f.publication("aeron:udp?endpoint=peer:1", 128, window), 128, window)
	f.subscriber(f.image("aeron:udp?endpoint=self:1", 2, 4096), "of the peer's stream", 1024)
	var got []int64
	for _, s := range f.snapshot().Streams {
		got = append(got, s.Position, s.Lag(), int64(len(s.Subscribers)))
	}
	if want := []int64{64, 64, 1, 128, 0, 0, 4096, 3072, 1}; !slices.Equal(got, want) {
		t.Errorf("positions, lags and subscribers %v, want %v", got, want)
	}
}

func TestRates(t *testing.T) {
	start := time.Now()
	at := func(driver time.Time, after time.Duration, position int64) *Snapshot {
		return &Snapshot{Driver: Driver{Started: driver}, Streams: []Stream{{ID: 1, Position: position, sampled: start.Add(after)}}}
	}
	same, restarted := at(start, 2*time.Second, 3000), at(start.Add(1), 2*time.Second, 3000)
	same.SetRates(at(start, 0, 1000))
	restarted.SetRates(at(start, 0, 1000))
	if same.Streams[0].Rate != 1000 || restarted.Streams[0].Rate != 0 {
		t.Errorf("%v, and %v across a restart", same.Streams[0].Rate, restarted.Streams[0].Rate)
	}
}

func TestFollowsTheDriver(t *testing.T) {
	dir := t.TempDir()
	m := New(dir)
	if _, err := m.Driver(); !errors.Is(err, ErrNoDriver) {
		t.Fatalf("in an empty directory: %v", err)
	}
	expect := func(want State, errorCount int) {
		t.Helper()
		d, err := m.Driver()
		list, _ := m.Errors()
		if err != nil || d.State != want || errors.Is(d.Err(), ErrNoDriver) == (want == Running) || len(list) != errorCount {
			t.Fatalf("%+v with %v, %v; want %s", d, list, err, want)
		}
		if got := m.Diagnose()[0]; (got.Severity == OK) != (want == Running) {
			t.Errorf("%s is diagnosed as %+v", want, got)
		}
	}
	f := newFixture(t, dir)
	f.RecordError(1, "of the first driver")
	expect(Running, 1)
	f.beat(time.Minute)
	expect(Silent, 1)
	f.SetHeartbeat(cnc.Stopped)
	expect(Stopped, 1)
	f.check(errors.Join(f.Mapping.Unmap(), os.Remove(f.Mapping.Path())))
	newFixture(t, dir)
	expect(Running, 0)
}

func TestCountersAreDecoded(t *testing.T) {
	f := newFixture(t, t.TempDir())
	long := "aeron:ipc?alias=" + strings.Repeat("x", 200)
	f.counter(counters.Stream{RegistrationID: 1, SessionID: 2, StreamID: 3, Channel: long}.Spec(counters.TypePublisherLimit, 4), 5)
	f.counter(counters.ChannelSpec(counters.TypeSendChannel, 1, "aeron:udp?endpoint=a:1"), 1)
	f.counter(counters.AddressSpec(true, 1, 0, "[::1]:9"), 1)
	f.counter(counters.Spec{TypeID: 1001, Key: []byte{0, 7}}, 1)
	all, err := New(f.dir).Counters()
	f.check(err)
	c := all[len(all)-4:]
	if c[0].Type != "pub-lmt" || *c[0].Stream != (StreamKey{2, 3}) || c[0].Channel != long || c[0].Value != 5 ||
		c[1].Channel != "aeron:udp?endpoint=a:1" || c[2].Address != "[::1]:9" || string(c[3].Key) != "\x00\x07" {
		t.Errorf("%+v", c)
	}
}

func TestDiagnoseGivesEachReasonItsRemedy(t *testing.T) {
	f := newFixture(t, t.TempDir())
	reasons := []logbuf.Reason{
		logbuf.ReasonNoSubscriber, logbuf.ReasonUnresolved, logbuf.ReasonSetupUnanswered, logbuf.ReasonGroupTooSmall, logbuf.ReasonRejected,
	}
	for _, reason := range reasons {
		p := f.publication("aeron:ipc", 0, 0)
		p.SetConnected(false)
		p.SetReason(reason)
	}
	closed := f.publication("aeron:ipc", 0, 0)
	closed.SetConnected(false)
	closed.SetEndOfStream(0)
	found := slices.DeleteFunc(New(f.dir).Diagnose(), func(f Finding) bool { return f.Check != "publication" })
	if !slices.EqualFunc(found, reasons, func(f Finding, r logbuf.Reason) bool {
		return f.Severity == Problem && strings.HasSuffix(f.Detail, r.String()) && f.Remedy == r.Remedy()
	}) {
		t.Errorf("%+v", found)
	}
}

func TestFramesSkipWhatWasBlanked(t *testing.T) {
	f := newFixture(t, t.TempDir())
	l := f.log("publications", "aeron:ipc", 1, 0)
	term := l.Term(0)
	copy(term[32:], strings.Repeat("the rest of a payload ", 4))
	for offset, length := range map[int]int32{128: 37, 192: -40} {
		for i, v := range []int32{length, 0x0001c000, int32(offset), 5, 10, 1} {
			term.PutInt32(offset+4*i, v)
		}
		copy(term[offset+32:], "hello")
	}
	l.PadLost(256, termLength-256)
	file, err := ReadLogFile(l.Mapping().Path())
	f.check(err)
	var got []string
	for frame, err := range file.Frames() {
		f.check(err)
		got = append(got, fmt.Sprintf("%d %t %t %.5s", frame.Position, frame.Uncommitted, frame.Padding, frame.Payload))
	}
	if want := []string{"128 false false hello", "192 true false hello", "256 false true "}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// FuzzGarbledDirectory overwrites part of the counters and of a log.
func FuzzGarbledDirectory(f *testing.F) {
	f.Add(uint16(0), uint16(0), []byte{})
	f.Add(uint16(47*512+4), uint16(0), []byte{4})
	f.Add(uint16(48*512+32), uint16(24), []byte("\xff\xff\xff\xff"))
	f.Add(uint16(50*512+4), uint16(276), []byte("\x03\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, inCounters, inLog uint16, garbage []byte) {
		fx := newFixture(t, t.TempDir())
		p := fx.publication("aeron:udp?endpoint=a:1", termLength, termLength)
		fx.send(p, 0, 0)
		fx.subscriber(p, "spy", 0)
		fx.subscriber(fx.image("aeron:udp?endpoint=a:1", 1, 0), "reader", 0)
		log := p.Mapping().Bytes()
		for _, b := range []shm.Buffer{fx.Mapping.Bytes()[128+2048+768+128+int(inCounters):], log, log[3*termLength+int(inLog%4096):]} {
			copy(b, garbage)
		}
		New(fx.dir).Diagnose()
		for _, s := range fx.snapshot().Streams {
			if s.Lag() < 0 || s.Publisher != nil && s.Publisher.BackPressured && s.Slowest == nil {
				t.Fatalf("%+v", s)
			}
		}
		if file, err := ReadLogFile(p.Mapping().Path()); err == nil {
			for frame, err := range file.Frames() {
				if err != nil || frame.Length > termLength {
					t.Fatalf("%+v, %v", frame, err)
				}
			}
		}
	})
}

func TestSpaceOfADirectoryYetToBeMade(t *testing.T) {
	if free, total, err := New(filepath.Join(t.TempDir(), "a", "b")).Space(); err != nil || total <= 0 || free > total {
		t.Errorf("%d of %d, %v", free, total, err)
	}
}

func TestSenderShowsItsPace(t *testing.T) {
	f := newFixture(t, t.TempDir())
	p := f.publication("aeron:udp?endpoint=peer:1", 1024, window)
	f.send(p, 1024, window)
	f.counter(p.Spec(counters.TypeSenderBackPressure, 0), 0).SetPace(counters.Pace{RoundTrip: time.Millisecond, Rate: 5000, Repaired: 256, Start: 256})
	if s := f.snapshot().Streams[0].Publisher.Sender; s.RoundTrip != time.Millisecond || s.PacingRate != 5000 || s.RepairedBytes != 256 || s.RepairShare != 0.25 {
		t.Errorf("%+v", s)
	}
}
