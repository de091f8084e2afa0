package congestion

import (
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
)

const (
	mtu   = 1408
	start = clock.Mono(time.Hour)
)

func newCubic(t *testing.T, tcp bool) *Control {
	config := Config{MaxWindow: 100 * mtu, Cubic: true, InitialRTT: 100 * time.Microsecond, TCPMode: tcp}
	table := counters.NewHeap(2, 0)
	for _, c := range []*counters.Counter{&config.RTT, &config.Window} {
		var err error
		if *c, err = table.Allocate(clock.Now{}, counters.Spec{}); err != nil {
			t.Fatal(err)
		}
	}
	return New(config, mtu, start)
}

func expect(t *testing.T, c *Control, mtus int32) {
	t.Helper()
	if c.Window() != mtus*mtu || c.config.Window.Get() != int64(c.Window()) {
		t.Fatalf("window of %d MTUs, counter %d; want %d", c.Window()/mtu, c.config.Window.Get(), mtus)
	}
}

func TestStaticIgnoresLoss(t *testing.T) {
	c := New(Config{MaxWindow: 4096}, mtu, start)
	c.OnLoss(start)
	c.Grow(start.Add(time.Second))
	if c.Window() != 4096 {
		t.Fatalf("window %d", c.Window())
	}
}

func TestCubicShrinksAndRecovers(t *testing.T) {
	c := newCubic(t, false)
	expect(t, c, 10)
	now := start.Add(time.Minute)
	c.Grow(now)
	expect(t, c, 100)
	c.OnLoss(now)
	expect(t, c, 80)
	c.Grow(now.Add(time.Second)) // 100 + 0.4 (1 - cbrt(50))^3
	expect(t, c, 93)
	c.Grow(now.Add(4 * time.Second))
	expect(t, c, 100)
	for range 100 {
		c.OnLoss(now)
	}
	expect(t, c, 1)
}

func TestTCPModeRecoversSooner(t *testing.T) {
	c := newCubic(t, true)
	now := start.Add(time.Minute)
	c.Grow(now)
	c.OnLoss(now)
	c.Grow(now.Add(3100 * time.Microsecond)) // 80 + 31 round trips / 3
	expect(t, c, 90)
}
