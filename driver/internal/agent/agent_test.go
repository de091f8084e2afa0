package agent

import (
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

type duty struct {
	work func(clock.Now) int
	rest func(clock.Now) clock.Mono
}

func (d duty) DoWork(now clock.Now) int      { return d.work(now) }
func (d duty) OnReady(now clock.Now) int     { return d.work(now) }
func (d duty) Rest(now clock.Now) clock.Mono { return d.rest(now) }

func forever(clock.Now) clock.Mono { return clock.Never }

// eachWay runs a test with few processors and with many, because a runner sleeps differently.
func eachWay(t *testing.T, test func(t *testing.T, p *Poller, run func(Duty))) {
	for name, procs := range map[string]int{"parking": 1, "blocking": SpareProcs} {
		t.Run(name, func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
			p, err := NewPoller()
			if err != nil {
				t.Fatal(err)
			}
			test(t, p, func(d Duty) {
				r := NewRunner(clock.System, p, d)
				var running sync.WaitGroup
				running.Go(func() { r.Run(nil) })
				t.Cleanup(func() {
					r.Stop()
					running.Wait()
					if err := p.Close(); err != nil {
						t.Error(err)
					}
					p.Wake()
				})
			})
		})
	}
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(time.Minute):
		t.Fatal("the runner slept through it")
		panic("unreachable")
	}
}

func TestNoPushIsSleptThrough(t *testing.T) {
	eachWay(t, func(t *testing.T, p *Poller, run func(Duty)) {
		q, echo := NewQueue[int](p), make(chan int, 1)
		run(duty{func(clock.Now) int { return q.Drain(func(v int) { echo <- v }) }, forever})
		for i := range 5000 {
			q.Push(i)
			if got := receive(t, echo); got != i {
				t.Fatalf("got %d, want %d", got, i)
			}
		}
	})
}

func TestRunnerSleepsUntilItsDeadline(t *testing.T) {
	eachWay(t, func(t *testing.T, _ *Poller, run func(Duty)) {
		var cycles atomic.Int64
		deadline, fired := clock.System.Now().Mono, make(chan struct{}, 100)
		run(duty{func(now clock.Now) int {
			cycles.Add(1)
			if now.Mono >= deadline && len(fired) < cap(fired) {
				deadline = now.Mono.Add(2 * time.Millisecond)
				fired <- struct{}{}
			}
			return 0
		}, func(clock.Now) clock.Mono { return deadline }})
		for range 20 {
			receive(t, fired)
		}
		if n := cycles.Load(); n > 1000 {
			t.Fatalf("%d cycles for 20 deadlines", n)
		}
	})
}

func TestWatchedDescriptorWakesTheRunner(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no descriptors to watch")
	}
	eachWay(t, func(t *testing.T, p *Poller, run func(Duty)) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { r.Close(); w.Close() })
		heard := make(chan byte, 2)
		if err := p.Watch(int(r.Fd()), duty{work: func(clock.Now) int {
			var b [1]byte
			n, _ := r.Read(b[:])
			heard <- b[0]
			return n
		}}); err != nil {
			t.Fatal(err)
		}
		run(duty{func(clock.Now) int { return 0 }, forever})
		for i := range byte(100) {
			// The second byte is left for another cycle.
			if _, err := w.Write([]byte{i, i + 1}); err != nil {
				t.Fatal(err)
			}
			if a, b := receive(t, heard), receive(t, heard); a != i || b != i+1 {
				t.Fatalf("heard %d and %d in round %d", a, b, i)
			}
		}
	})
}

func TestScheduleAgreesWithAList(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var s Schedule[int]
	alarms, times := make([]Alarm[int], 50), slices.Repeat([]clock.Mono{clock.Never}, 50)
	for range 20000 {
		i, at := r.IntN(len(alarms)), clock.Mono(r.IntN(1000))
		switch r.IntN(4) {
		case 0:
			s.Cancel(&alarms[i])
			times[i] = clock.Never
		case 1:
			first := slices.Min(times)
			item, ok := s.Pop(at)
			if ok != (first <= at) || ok && times[item] != first {
				t.Fatalf("popped %d, %v at %d when the first is at %d", item, ok, at, first)
			} else if ok {
				times[item] = clock.Never
			}
		default:
			alarms[i].Item = i
			s.NoLaterThan(&alarms[i], at)
			times[i] = min(times[i], at)
		}
		if s.Next() != slices.Min(times) {
			t.Fatalf("next is %d, want %d", s.Next(), slices.Min(times))
		}
	}
}

func TestYieldPolicyStaysAwakeOnlyWhileThatPays(t *testing.T) {
	var p yieldPolicy
	now := clock.Mono(time.Hour)
	// gaps gives work after each gap, and reports whether the last gap was spent awake.
	gaps := func(n int, gap time.Duration) (awake bool) {
		for range n {
			awake = p.shouldYield(now, 0)
			now = now.Add(gap)
			p.shouldYield(now, 2)
		}
		return awake
	}
	if !gaps(20, briefGap/2) || gaps(20, 2*briefGap) || !gaps(20, briefGap/2) {
		t.Fatal("it must follow the gaps")
	}
	if p.shouldYield(now, 0); p.shouldYield(now.Add(briefGap), 0) {
		t.Fatal("it must give up after a brief gap")
	}
	gaps(1, 3*slowYield)
	if !gaps(20, briefGap/2) {
		t.Fatal("one slow yield must be forgiven")
	}
	gaps(1, 3*slowYield)
	if gaps(20, briefGap/2) {
		t.Fatal("two slow yields must make it sleep")
	}
	now = now.Add(maxBackoff)
	if !gaps(20, briefGap/2) {
		t.Fatal("it must try again later")
	}
}
