package pacing

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/testkit/linkmodel"
)

const (
	kib        = 1 << 10
	flowWindow = 2 << 20 // half a default term
)

// onEach runs a test on each link, with a length of run that costs about the same on all.
func onEach(t *testing.T, test func(t *testing.T, w *world, d time.Duration), links ...linkmodel.Config) {
	for _, l := range links {
		t.Run(fmt.Sprintf("%dM-%v-%dK", l.Rate/mbit, 2*l.Delay, l.Queue/kib), func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(l), min(max(60*l.Delay, time.Duration(200*mbit*int64(time.Second)/l.Rate)), 20*time.Second))
		})
	}
}

// connect returns a flow whose first probe has been answered.
func (w *world) connect() *flow {
	f := w.newHost().newFlow(flowWindow)
	w.run(2*w.forth.Delay + 2*ms)
	return f
}

func TestFillsTheLinkWithAShortQueue(t *testing.T) {
	onEach(t, func(t *testing.T, w *world, d time.Duration) {
		f := w.connect().flood()
		start, steady := w.measure(d/2, f), w.measure(d, f)
		if start.dropped > 0.15 || steady.shares[0] < 0.9 || steady.dropped > 0.03 || steady.tail > 2*f.path().tolerance() {
			t.Errorf("at first %+v, then %+v", start, steady)
		}
	},
		link(1*mbit, 0, 16*kib), link(1*mbit, 100*ms, 64*kib), link(5*mbit, 60*ms, 32*kib), link(10*mbit, 2*ms, 8*kib),
		link(30*mbit, 40*ms, 256*kib), link(100*mbit, 0, 64*kib), link(100*mbit, 0, 1024*kib), link(100*mbit, 20*ms, 12*kib),
		link(100*mbit, 20*ms, 64*kib), link(100*mbit, 20*ms, 1024*kib), link(1000*mbit, 0, 64*kib), link(1000*mbit, 2*ms, 1024*kib),
		link(10_000*mbit, 0, 4096*kib))
}

func TestLongPathIsLimitedByTheReceiversWindow(t *testing.T) {
	onEach(t, func(t *testing.T, w *world, d time.Duration) {
		f := w.connect().flood()
		w.run(d / 2)
		if got := w.measure(d, f); got.shares[0] < 0.55 || got.dropped > 0.05 {
			t.Errorf("%+v", got)
		}
	}, link(100*mbit, 150*ms, 64*kib), link(100*mbit, 300*ms, 64*kib))
}

func TestRandomLossIsNotTakenForAFullLink(t *testing.T) {
	for loss, want := range map[float64]float64{0.01: 0.9, 0.05: 0.75, 0.1: 0.5} {
		onEach(t, func(t *testing.T, w *world, d time.Duration) {
			w.forth.Loss, w.back.Loss = loss, loss
			f := w.connect().flood()
			w.run(d)
			if got := w.measure(d, f); got.shares[0] < want || got.dropped > 0.05 {
				t.Errorf("with %v lost: %+v", loss, got)
			}
		}, link(5*mbit, 60*ms, 32*kib), link(100*mbit, 0, 64*kib), link(100*mbit, 10*ms, 64*kib), link(1000*mbit, 0, 1024*kib))
	}
}

func TestSurvivesBeingDescheduled(t *testing.T) {
	onEach(t, func(t *testing.T, w *world, d time.Duration) {
		f := w.connect().flood()
		f.disturb(5*ms, 25*ms) // a tenth of the time, at each end
		f.peer.disturb(5*ms, 25*ms)
		w.run(d)
		if got := w.measure(2*d, f); got.shares[0] < 0.75 || got.dropped > 0.05 {
			t.Errorf("%+v", got)
		}
	}, link(10*mbit, 2*ms, 64*kib), link(100*mbit, 0, 64*kib), link(100*mbit, 20*ms, 64*kib), link(1000*mbit, 0, 64*kib))
}

func TestUpstreamReceiver(t *testing.T) {
	onEach(t, func(t *testing.T, w *world, d time.Duration) {
		f := w.newHost().newFlow(128 * kib)
		f.upstream = true
		w.run(2*w.forth.Delay + 2*ms)
		f.flood().run(d / 2)
		// It reports its progress a quarter of the window late.
		most := min(1, 0.75*float64(8*f.window)/(2*w.forth.Delay).Seconds()/float64(w.forth.Rate))
		if got := w.measure(d, f); got.shares[0] < 0.9*most || got.dropped > 0.02 {
			t.Errorf("%+v, where %.2f is possible", got, most)
		}
	}, link(5*mbit, 60*ms, 32*kib), link(100*mbit, 0, 64*kib), link(100*mbit, 20*ms, 64*kib), link(1000*mbit, 0, 64*kib), link(20*mbit, 10*ms, 16*kib))
}

var sharedLinks = []linkmodel.Config{
	link(10*mbit, 10*ms, 64*kib), link(30*mbit, 40*ms, 256*kib), link(100*mbit, 0, 64*kib), link(100*mbit, 20*ms, 64*kib),
	link(50*mbit, 20*ms, 512*kib),
}

func expectFair(t *testing.T, got figures) {
	t.Helper()
	if a, b := got.shares[0], got.shares[1]; a < 0.25 || b < 0.25 || a+b < 0.9 || got.dropped > 0.05 {
		t.Errorf("%+v", got)
	}
}

func TestSharesWithTCPThatComesLater(t *testing.T) {
	onEach(t, func(t *testing.T, w *world, _ time.Duration) {
		f := w.connect().flood()
		w.run(time.Second)
		rival := w.newTCP()
		w.run(2 * time.Second)
		expectFair(t, w.measure(6*time.Second, f, rival))

		rival.stopped = true
		w.run(8 * time.Second)
		if got := w.measure(time.Second, f); got.shares[0] < 0.9 || got.tail > 2*f.path().tolerance() {
			t.Errorf("after TCP has gone: %+v", got)
		}
	}, sharedLinks...)
}

func TestSharesWithTCPThatCameFirst(t *testing.T) {
	onEach(t, func(t *testing.T, w *world, _ time.Duration) {
		rival := w.newTCP()
		w.run(2 * time.Second)
		f := w.connect().flood()
		w.run(2 * time.Second)
		expectFair(t, w.measure(6*time.Second, f, rival))
	}, sharedLinks...)
}

func TestSharesWithAnotherDriver(t *testing.T) {
	onEach(t, func(t *testing.T, w *world, _ time.Duration) {
		first := w.connect().flood()
		w.run(time.Second)
		second := w.connect().flood()
		w.run(2 * time.Second)
		expectFair(t, w.measure(4*time.Second, first, second))
	}, sharedLinks...)
}

func TestManyDriversShareALink(t *testing.T) {
	onEach(t, func(t *testing.T, w *world, _ time.Duration) {
		var flows []interface{ delivered() int64 }
		for range 6 {
			flows = append(flows, w.connect().flood())
			w.run(500 * ms)
		}
		w.run(2 * time.Second)
		got := w.measure(3*time.Second, flows...)
		if slices.Min(got.shares) < 0.01 || got.dropped > 0.2 {
			t.Errorf("%+v", got)
		}
	}, link(100*mbit, 0, 64*kib), link(100*mbit, 0, 512*kib), link(100*mbit, 20*ms, 64*kib), link(50*mbit, 20*ms, 512*kib))
}

func TestSharesWithARivalThatIgnoresLoss(t *testing.T) {
	for _, first := range []bool{true, false} {
		onEach(t, func(t *testing.T, w *world, _ time.Duration) {
			var f *flow
			if first {
				f = w.connect().flood()
				w.run(2 * time.Second)
			}
			rival := w.newBBR()
			if w.run(time.Second); !first {
				f = w.connect().flood()
			}
			w.run(2 * time.Second)
			got := w.measure(5*time.Second, f, rival)
			if slices.Min(got.shares) < 0.25 || got.dropped > 0.1 {
				t.Errorf("when ours came first is %t: %+v", first, got)
			}
		}, link(100*mbit, 2*ms, 64*kib), link(100*mbit, 20*ms, 64*kib), link(30*mbit, 30*ms, 128*kib))
	}
}

func TestFollowsAChangeOfRate(t *testing.T) {
	onEach(t, func(t *testing.T, w *world, _ time.Duration) {
		f, full := w.connect().flood(), w.forth.Rate
		w.run(time.Second)
		for _, rate := range []int64{full / 10, full} {
			w.forth.Rate = rate
			w.run(2 * time.Second)
			if got := w.measure(time.Second, f); got.shares[0] < 0.85 || got.dropped > 0.05 || got.median > f.path().tolerance() {
				t.Errorf("at %d Mbit/s: %+v", rate/mbit, got)
			}
		}
	}, link(100*mbit, 0, 64*kib), link(100*mbit, 20*ms, 64*kib), link(50*mbit, 10*ms, 512*kib), link(100*mbit, 5*ms, 16*kib))
}

func TestFollowsAChangeOfRoute(t *testing.T) {
	w := newWorld(link(20*mbit, 10*ms, 128*kib))
	f := w.connect().flood()
	w.run(time.Second)
	w.forth.Delay += 50 * ms
	if got := w.measure(3*baseRTTPeriod, f); got.shares[0] < 0.75 {
		t.Errorf("while the base round trip is stale: %+v", got)
	}
	if got := w.measure(2*time.Second, f); got.shares[0] < 0.9 || got.median > f.path().tolerance() {
		t.Errorf("afterwards: %+v", got)
	}
}

func TestRecoversFromAnOutage(t *testing.T) {
	onEach(t, func(t *testing.T, w *world, _ time.Duration) {
		f := w.connect().flood()
		w.run(time.Second)
		w.forth.Loss = 1
		w.run(100 * ms)
		if w.measure(2*time.Second, f); w.forth.Offered > 500 {
			t.Errorf("%d packets were sent into the outage", w.forth.Offered)
		}
		w.forth.Loss = 0
		w.run(2 * time.Second)
		if got := w.measure(time.Second, f); got.shares[0] < 0.9 {
			t.Errorf("%+v", got)
		}
	}, link(100*mbit, 0, 64*kib), link(50*mbit, 20*ms, 64*kib))
}

func TestRecoversFromASpellOfLoss(t *testing.T) {
	for name, spell := range map[string]func(*flow, bool){
		"of all data": func(f *flow, on bool) { f.filtered = on },
		"of most packets": func(f *flow, on bool) {
			if f.forth.Loss = 0; on {
				f.forth.Loss = 0.6
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(t *testing.T, w *world, _ time.Duration) {
				f := w.connect().flood()
				w.run(4 * time.Second)
				spell(f, true)
				w.run(6 * time.Second)
				spell(f, false)
				w.run(time.Second + 80*w.forth.Delay)
				if got := w.measure(2*time.Second, f); got.shares[0] < 0.8 {
					t.Errorf("%+v", got)
				}
			}, link(100*mbit, 0, 64*kib), link(100*mbit, 20*ms, 64*kib), link(100*mbit, 150*ms, 64*kib))
		})
	}
}

func TestKeepsItsRateThroughIdleAndQuietTimes(t *testing.T) {
	onEach(t, func(t *testing.T, w *world, _ time.Duration) {
		f := w.connect()
		perSecond := w.forth.Rate / 8 / fullPacket
		f.offer(perSecond).run(30 * time.Second)
		for range 2000 {
			f.offer(1).run(5 * ms)
		}
		if got := w.measure(500*ms, f.flood()); got.shares[0] < 0.88 || got.dropped > 0.02 {
			t.Errorf("%+v", got)
		}
	}, link(100*mbit, 0, 64*kib), link(100*mbit, 20*ms, 64*kib))
}

func TestQuietStreamPassesFloodsToTheSameHost(t *testing.T) {
	w := newWorld(link(100*mbit, 20*ms, 1024*kib))
	first := w.connect().flood()
	second, quiet := first.newFlow(flowWindow).flood(), first.newFlow(flowWindow)
	w.run(time.Second)
	w.every(7*ms, func() {
		if quiet.offer(1); quiet.position != quiet.offered {
			t.Fatal("the quiet stream had to wait")
		}
	})
	got := w.measure(3*time.Second, first, second)
	if got.shares[0] < 0.45 || got.shares[1] < 0.45 || got.tail > 4*ms {
		t.Errorf("%+v", got)
	}
}

func TestLightTrafficOnALANNeverWaits(t *testing.T) {
	w := newWorld(link(10_000*mbit, 0, 1024*kib))
	f := w.connect()
	for i := range int64(10_000) {
		if f.offer(1 + i%100/99*20); f.position != f.offered || f.pacer.Deadline() < w.now.Add(time.Hour) {
			t.Fatalf("burst %d had to wait", i)
		}
		w.run(100 * time.Microsecond)
	}
	busy := f.probes
	if w.run(time.Minute); busy > 1000 || f.probes > busy {
		t.Errorf("%d probes while busy, and %d more while idle", busy, f.probes-busy)
	}
}
