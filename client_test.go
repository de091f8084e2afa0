package aeron_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

func TestConnectWaitsForAStartingDriver(t *testing.T) {
	w := newWorld(t)
	// Too long for a socket's address.
	dir := filepath.Join(testenv.TempDir(t), strings.Repeat("long", 50))
	_, err := aeron.Connect(w.ctx, aeron.Config{Dir: dir, DriverTimeout: time.Millisecond})
	w.fails(err, aeron.ErrNoDriver, dir, "aeron driver", "AERON_DIR")
	_, err = aeron.Connect(w.briefly(), aeron.Config{Dir: dir})
	w.fails(err, aeron.ErrNoDriver)
	w.fails(err, context.DeadlineExceeded)

	var c *aeron.Client
	connected := background(func() (err error) {
		c, err = aeron.Connect(w.ctx, aeron.Config{Dir: dir, DriverTimeout: patience})
		return err
	})
	d, err := driver.Launch(w.ctx, driver.Config{Dir: dir})
	w.ok(err)
	w.ok(connected())
	defer c.Close()
	w.ok(d.Close())
	within(w, c.Done())
	w.fails(c.Err(), aeron.ErrDriverLost, "shut down")
	_, err = aeron.Connect(w.briefly(), aeron.Config{Dir: dir})
	w.fails(err, aeron.ErrNoDriver)
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	w := newWorld(t)
	_, err := aeron.Connect(w.ctx, aeron.Config{ClientName: strings.Repeat("n", 101)})
	w.fails(err, nil, "ClientName")
	c := w.connect()
	_, err = c.AddPublication(w.ctx, "aeron:ipc?term_length=64k", streamID)
	w.fails(err, nil, "term-length")
	_, err = c.AddCounter(w.ctx, 1001, make([]byte, 113), "")
	w.fails(err, nil, "112")

	pub, err := c.AddPublication(w.ctx, " AERON:IPC? Term-Length = 64KiB |\r\n", streamID)
	w.ok(err)
	_, err = c.AddPublication(w.ctx, "aeron:ipc?term-length=128k", streamID)
	if refusal, ok := errors.AsType[*aeron.DriverError](err); !ok || refusal.Code != aeron.CodeGeneric || pub.TermLength() != 64<<10 {
		t.Fatal(err, pub.Channel())
	}
}

func TestAbandonedAddLeavesNothing(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	pub := w.publish(c, ipc, true)
	for range 50 {
		pending := c.AsyncAddSubscription(ipc, streamID)
		w.ok(pending.Close())
		if sub, done, err := pending.Poll(); !done || err == nil && sub.Err() == nil {
			t.Fatal("it is still open")
		}
	}
	// A subscription that had been left behind would hold this back for ever.
	sub := w.subscribe(c)
	for range 2000 {
		w.send(pub, "on")
		w.expect(sub, "on")
	}
}

func TestCounters(t *testing.T) {
	w := newWorld(t)
	added, removed := make(chan int64, 100), make(chan int64, 100)
	w.connectWith(aeron.Config{
		OnAvailableCounter:   func(id int64, _ int32) { added <- id },
		OnUnavailableCounter: func(id int64, _ int32) { removed <- id },
	})
	c := w.connect()
	counter, err := c.AddCounter(w.ctx, 1001, []byte("key"), "orders")
	w.ok(err)
	counter.Set(40)
	if counter.Add(2) != 42 || counter.CompareAndSwap(0, 1) || !counter.CompareAndSwap(42, 43) || counter.Get() != 43 {
		t.Fatal(counter.Get())
	}
	w.ok(counter.Close())
	if heartbeat := within(w, added); heartbeat != c.ID() || within(w, added) != counter.RegistrationID() || within(w, removed) != counter.RegistrationID() {
		t.Fatal("the other client heard of other counters")
	}

	static, err := c.AddStaticCounter(w.ctx, 1001, nil, "restarts", 777)
	w.ok(err)
	static.Set(5)
	w.ok(c.Close())
	again, err := w.connect().AddStaticCounter(w.ctx, 1001, nil, "restarts", 777)
	w.ok(err)
	if again.ID() != static.ID() || again.Get() != 5 || !static.IsClosed() {
		t.Fatal("the static counter did not outlive its client")
	}
}

func TestNextSessionID(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	id, err := c.NextSessionID(w.ctx, streamID)
	w.ok(err)
	if pub := w.publish(c, aeron.IPCChannel().With("session-id", id).With("term-length", "64k").String(), true); pub.SessionID() != id {
		t.Fatal(pub.SessionID(), id)
	}
}

func TestRunEndsWithItsFunction(t *testing.T) {
	w := newWorld(t)
	failure := errors.New("mine")
	var kept *aeron.Client
	w.fails(aeron.Run(w.ctx, aeron.Config{Dir: w.driver.Dir()}, func(_ context.Context, c *aeron.Client) error {
		kept = c
		return failure
	}), failure)
	w.fails(kept.Err(), aeron.ErrClosed)
	w.fails(aeron.Run(w.briefly(), aeron.Config{Dir: t.TempDir()}, nil), aeron.ErrNoDriver)
}

func TestPortZeroIsResolved(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	sub, err := c.AddSubscription(w.ctx, "aeron:udp?endpoint=127.0.0.1:0", streamID)
	w.ok(err)
	pub, err := c.AddPublication(w.ctx, "aeron:udp?term-length=64k|endpoint="+sub.ResolvedEndpoint(), streamID)
	w.ok(err)
	w.send(pub, "hello")
	w.expect(sub, "hello")
	img := sub.ImageBySessionID(pub.SessionID())
	w.eventually("its path is counted", func() bool { return img.ActiveTransportCount() == 1 })

	file, err := cnc.Open(c.Dir(), false)
	w.ok(err)
	for id, want := range map[int32]string{
		pub.LimitCounterID(): "pub-lmt", pub.StatusCounterID(): "snd-channel", sub.StatusCounterID(): "rcv-channel", img.PositionCounterID(): "sub-pos",
	} {
		if label := file.Counters.Label(id); !strings.HasPrefix(label, want) {
			t.Errorf("counter %d is %q, not %s", id, label, want)
		}
	}
	w.ok(file.Mapping.Unmap())
}
