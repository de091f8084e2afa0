package survival

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

// everywhere runs a test plainly, and again with its children in containers and
// a directory whose name is too long for a socket's address.
func everywhere(t *testing.T, test func(*stage)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { test(newStage(t)) })
	t.Run("containers", func(t *testing.T) {
		s := newStage(t)
		s.contained, s.Dir = true, filepath.Join(s.Dir, strings.Repeat("long", 50))
		test(s)
	})
}

func TestKilledDriver(t *testing.T) {
	everywhere(t, func(s *stage) {
		d := s.start("driver")
		c := s.connect()
		pub, sub := s.pair(c, streamID, streamID)
		s.send(pub, "first")
		s.expect(sub, "first")
		s.send(pub, "left in the log")

		_, err := driver.Launch(s.ctx, s.driverConfig())
		s.fails(err, nil, s.Dir)
		s.pair(c, streamID+1, streamID+1) // the refused driver has harmed nothing

		killed := time.Now()
		s.signal(d, syscall.SIGKILL)
		for err = nil; err == nil || aeron.Retryable(err) && s.ctx.Err() == nil; {
			_, err = pub.Offer([]byte("traffic"))
		}
		s.fails(err, aeron.ErrDriverLost, "died")
		s.Logf("Offer failed %v after the kill", time.Since(killed))

		s.expect(sub, "left in the log")
		var end int64
		for err = nil; err == nil && s.ctx.Err() == nil; {
			_, err = sub.Poll(func(_ []byte, h *aeron.Header) { end = h.Position() }, 10)
		}
		if s.fails(err, aeron.ErrDriverLost); end != 0 && end+64 < pub.Position() {
			s.Fatalf("read to %d of %d", end, pub.Position())
		}

		d.Kill()
		_, err = aeron.Connect(s.ctx, aeron.Config{Dir: s.Dir, DriverTimeout: time.Second})
		s.fails(err, aeron.ErrNoDriver, "aeron driver")
		s.start("driver")
		pub, sub = s.pair(s.connect(), streamID, streamID)
		s.send(pub, "again")
		s.expect(sub, "again")
	})
}

func runStalledSubscriber(ctx context.Context, r role) error {
	return aeron.Run(ctx, r.clientConfig(), func(ctx context.Context, c *aeron.Client) error {
		_, err := c.AddSubscription(ctx, r.Channel, streamID)
		fmt.Println("ready")
		<-ctx.Done()
		return err
	})
}

func TestKilledSubscriberFreesThePublisher(t *testing.T) {
	everywhere(t, func(s *stage) {
		s.start("driver")
		stalled := s.start("stalled")
		pub, sub := s.pair(s.connect(), streamID, streamID)
		s.send(pub, "fill")
		for err := error(nil); err == nil; _, err = pub.Offer([]byte("fill")) {
			s.expect(sub, "fill")
		}
		killed := time.Now()
		s.signal(stalled, syscall.SIGKILL)
		s.send(pub, "on")
		s.Logf("Send returned %v after the kill", time.Since(killed))
		s.expect(sub, "on")
	})
}

func runClaimer(ctx context.Context, r role) error {
	return aeron.Run(ctx, r.clientConfig(), func(ctx context.Context, c *aeron.Client) error {
		pub, err := c.AddPublication(ctx, r.Channel, streamID)
		if err != nil {
			return err
		}
		if _, err := pub.Send(ctx, []byte("before")); err != nil {
			return err
		}
		claim, err := pub.TryClaim(100)
		if err != nil {
			return err
		}
		defer claim.Abort()
		copy(claim.Bytes(), "never committed")
		fmt.Println("ready")
		<-ctx.Done()
		return nil
	})
}

func TestPublisherKilledInAClaim(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.start("driver")
	pub, sub := s.pair(s.connect(), streamID, streamID)
	claimer := s.start("claimer")
	for i := range 10 {
		s.send(pub, strconv.Itoa(i))
	}
	claimer.Kill()
	s.expect(sub, "before")
	for i := range 10 {
		s.expect(sub, strconv.Itoa(i))
	}
}

func TestLonePublisherKilledInAClaim(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.start("driver")
	_, sub := s.pair(s.connect(), streamID+1, streamID)
	claimer := s.start("claimer")
	s.expect(sub, "before")
	for img := range sub.Images() {
		claimer.Kill()
		s.eventually(func() error {
			if _, err := sub.Poll(nil, 1); err != nil || img.Reason() != aeron.ImagePublisherDied {
				return fmt.Errorf("the image is %v (%w)", img.Reason(), err)
			}
			return nil
		})
	}
}

// runEcho returns each message on the next stream, and says why each client ended.
func runEcho(ctx context.Context, r role) error {
	return aeron.Run(ctx, r.clientConfig(), func(ctx context.Context, c *aeron.Client) error {
		defer func() { fmt.Println("ended:", c.Err()) }()
		sub, err := c.AddSubscription(ctx, r.Channel, streamID)
		if err != nil {
			return err
		}
		pub, err := c.AddExclusivePublication(ctx, r.Channel, streamID+1)
		if err != nil {
			return err
		}
		fmt.Println("ready")
		for m, err := range sub.Messages(ctx) {
			if err == nil {
				_, err = pub.Send(ctx, m.Data)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *stage) roundTrip(pub *aeron.Publication, sub *aeron.Subscription, msg string) {
	s.Helper()
	s.send(pub, msg)
	s.expect(sub, msg)
}

func TestStoppedClientIsEvictedAndRebuilt(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.Liveness = 3 * time.Second
	s.start("driver")
	echo := s.start("echo")
	pub, sub := s.pair(s.connect(), streamID, streamID+1)
	s.roundTrip(pub, sub, "before")
	s.ok(pub.Flush(s.ctx))

	s.signal(echo, syscall.SIGSTOP)
	s.eventually(func() error {
		if pub.IsConnected() {
			return fmt.Errorf("client of process %d is not evicted", echo.Pid())
		}
		return nil
	})
	s.signal(echo, syscall.SIGCONT)
	s.hear(echo, aeron.ErrClientTimeout.Error())
	s.hear(echo, "ready")
	s.roundTrip(pub, sub, "after")
}

func TestClientsOutliveAStoppedDriver(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.Liveness = 3 * time.Second
	d := s.start("driver")
	s.start("echo")
	c, err := aeron.Connect(s.ctx, aeron.Config{Dir: s.Dir, DriverTimeout: s.Liveness})
	s.ok(err)
	defer c.Close()
	pub, sub := s.pair(c, streamID, streamID+1)
	s.roundTrip(pub, sub, "before")

	s.signal(d, syscall.SIGSTOP)
	for range 2000 { // more than the log holds
		s.roundTrip(pub, sub, strings.Repeat("meanwhile", 20))
	}
	_, err = c.AddCounter(s.ctx, 1001, nil, "unanswered")
	s.fails(err, aeron.ErrNoReply)
	time.Sleep(s.Liveness / 3)
	s.signal(d, syscall.SIGCONT)

	_, err = c.AddCounter(s.ctx, 1001, nil, "answered")
	s.ok(err)
	time.Sleep(100 * time.Millisecond) // a few ticks, in which it would evict
	s.roundTrip(pub, sub, "after")
	s.ok(c.Err())
}

func TestRunOutlivesDriverRestarts(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	d := s.start("driver")
	echo := s.start("echo")
	for range 3 {
		d.Kill()
		s.hear(echo, aeron.ErrDriverLost.Error())
		d = s.start("driver")
		s.hear(echo, "ready")
		pub, sub := s.pair(s.connect(), streamID, streamID+1)
		s.roundTrip(pub, sub, "hello")
	}
}

func TestSendThenExit(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	cfg := s.driverConfig()
	cfg.DrainTimeout = patience
	d, err := driver.Launch(s.ctx, cfg)
	s.ok(err)
	reader := s.connect()
	sub, err := reader.AddSubscription(s.ctx, ipc, streamID)
	s.ok(err)
	c := s.connect()
	pub, _ := s.pair(c, streamID, streamID+1)
	s.send(pub, "last words")
	s.ok(c.Close())
	closed := make(chan error)
	go func() { closed <- d.Close() }()
	time.Sleep(50 * time.Millisecond) // the reader is late
	s.expect(sub, "last words")
	s.ok(<-closed)
}
