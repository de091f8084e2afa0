package archive_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
)

func (f *fake) connect(cfg archive.Config) *archive.Client {
	c := must(archive.Connect(patiently(f.t), f.driver.Client(), cfg))(f.t)
	f.t.Cleanup(func() { c.Close() })
	return c
}

// on has the fake answer the requests of a template in another way.
func (f *fake) on(template codec.Template, answer func(codec.Request, replier)) {
	f.with(func() {
		f.intercept = func(r codec.Request, reply replier) bool {
			if r.Template == template {
				answer(r, reply)
			}
			return r.Template == template
		}
	})
}

func TestEachGoroutineGetsItsOwnAnswer(t *testing.T) {
	c, ctx := startFake(t).connect(patient), patiently(t)
	var wg sync.WaitGroup
	for id := range int64(200) {
		wg.Go(func() {
			if got, err := c.StartPosition(ctx, id); got != id || err != nil {
				t.Errorf("request %d got %d, %v", id, got, err)
			}
		})
	}
	wg.Wait()
}

func TestBlockedCallbackHoldsUpNothing(t *testing.T) {
	const count = 3000 // several windows of the response stream
	f, cfg := startFake(t), patient
	signals, late := make(chan archive.Signal), make(chan *archive.Error)
	cfg.OnSignal, cfg.OnError = func(s archive.Signal) { signals <- s }, func(err *archive.Error) { late <- err }
	f.on(codec.StartRecording2, func(_ codec.Request, reply replier) {
		reply(codec.Response{Result: 7})
		for n := range int64(count) {
			reply(codec.Response{Template: codec.Ping}, codec.Response{Template: codec.RecordingSignal, Position: n})
		}
		reply(refusal(archive.CodeStorageSpace, "disk full"))
	})
	c := f.connect(cfg)
	must(c.StartRecording(patiently(t), archive.Source{Channel: "aeron:ipc"}))(t)
	must(c.StartPosition(patiently(t), 0))(t)
	for n := range int64(count) {
		if s := <-signals; s.Position != n {
			t.Fatalf("signal %d is %+v", n, s)
		}
	}
	if err := <-late; *err != (archive.Error{Code: archive.CodeStorageSpace, Message: "disk full", ID: 7}) {
		t.Fatalf("the late error is %+v", *err)
	}
}

func TestWaitingCallLearnsWhyItEnded(t *testing.T) {
	for want, end := range map[error]func(*fake, *archive.Client, func()){
		archive.ErrDisconnected: func(f *fake, _ *archive.Client, _ func()) { f.stop() },
		aeron.ErrDriverLost:     func(f *fake, _ *archive.Client, _ func()) { f.driver.Kill() },
		aeron.ErrClosed:         func(_ *fake, c *archive.Client, _ func()) { c.Close() },
		context.Canceled:        func(_ *fake, _ *archive.Client, cancel func()) { cancel() },
	} {
		t.Run(want.Error(), func(t *testing.T) {
			f, asked, result := startFake(t), make(chan struct{}), make(chan error)
			f.on(codec.StopReplay, func(codec.Request, replier) { close(asked) })
			c := f.connect(patient)
			ctx, cancel := context.WithCancel(patiently(t))
			defer cancel()
			go func() { result <- c.StopReplay(ctx, 1) }()
			<-asked
			end(f, c, cancel)
			failsWith(t, <-result, want)
		})
	}
}

func TestConnectNamesWhatIsWrong(t *testing.T) {
	d := aerontest.Start(t)
	client := d.Client()
	for want, cfg := range map[string]archive.Config{
		"no archive is listening": {Timeout: 10 * time.Millisecond},
		"set ResponseChannel":     {RequestChannel: "aeron:udp?control-mode=manual"},
		"RequestChannel":          {RequestChannel: "ipc?"},
	} {
		if _, err := archive.Connect(patiently(t), client, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	d.CheckClosed()
}

func TestChallengeNeedsAnAnswer(t *testing.T) {
	f, cfg := startFake(t), patient
	f.on(codec.AuthConnect, func(_ codec.Request, reply replier) { reply(codec.Response{Template: codec.Challenge, Text: "who?"}) })
	if _, err := archive.Connect(patiently(t), f.driver.Client(), cfg); err == nil || !strings.Contains(err.Error(), "OnChallenge") {
		t.Fatal(err)
	}
	stumped := errors.New("no idea")
	cfg.OnChallenge = func(context.Context, []byte) ([]byte, error) { return nil, stumped }
	_, err := archive.Connect(patiently(t), f.driver.Client(), cfg)
	failsWith(t, err, stumped)
}

func TestListingWaitsForAnAbandonedOne(t *testing.T) {
	f, busy := startFake(t), 3
	f.on(codec.ListRecordings, func(_ codec.Request, reply replier) {
		if busy--; busy >= 0 {
			reply(refusal(archive.CodeActiveListing, "busy"))
			return
		}
		reply(codec.Response{Template: codec.RecordingDescriptor, RecordingID: 4}, codec.Response{Code: codec.CodeRecordingUnknown})
	})
	found := must(f.connect(patient).ListRecordings(patiently(t), 0, 10))(t)
	if !slices.EqualFunc(found, []int64{4}, func(r archive.Recording, id int64) bool { return r.ID == id }) {
		t.Fatal(found)
	}
}
