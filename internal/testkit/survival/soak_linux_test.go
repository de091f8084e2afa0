package survival

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/testkit/proc"
)

var (
	soakTime = flag.Duration("soak", 8*time.Second, "how long TestSoak runs")
	soakSeed = flag.Uint64("soak.seed", 1, "seed of TestSoak's faults")
)

// A third of the stops outlast both timeouts.
const soakLiveness, soakUnblock, longestStop = 500 * time.Millisecond, 600 * time.Millisecond, time.Second

// sometimes returns a context that ends within a second and a half, when
// the caller closes its handle, or its whole client, and starts again.
func sometimes(ctx context.Context, rng *rand.Rand) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Duration(rng.IntN(1500))*time.Millisecond)
}

// soak runs stint again and again, on clients that come and go, and checks at
// the end that the process has kept nothing of them.
func soak(ctx context.Context, r role, stint func(context.Context, *aeron.Client, *rand.Rand) error) error {
	rng := rand.New(rand.NewPCG(r.Seed, 0))
	time.Sleep(time.Millisecond) // starts the runtime's poller, which has descriptors too
	_, before, err := holdings(os.Getpid(), r.Dir)
	for err == nil && ctx.Err() == nil {
		err = aeron.Run(ctx, r.clientConfig(), func(ctx context.Context, c *aeron.Client) error {
			for ctx.Err() == nil && rng.IntN(4) > 0 {
				part, cancel := sometimes(ctx, rng)
				err := stint(part, c, rng)
				over := part.Err() != nil
				cancel()
				if _, wrong := errors.AsType[faultError](err); wrong {
					fmt.Fprintln(os.Stderr, err) // Run would take it for the lost driver's doing
					os.Exit(1)
				}
				if err != nil && !over && c.Err() == nil && !errors.Is(err, aeron.ErrClientTimeout) {
					return err
				}
			}
			return nil
		})
	}
	if ctx.Err() == nil {
		return err
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		logs, after, err := holdings(os.Getpid(), r.Dir)
		if err != nil || logs == 0 && after <= before {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("leaked %d logs and %d descriptors", logs, after-before)
		}
	}
}

func runSoakPublisher(ctx context.Context, r role) error {
	l, err := r.openLedger()
	if err != nil {
		return err
	}
	return soak(ctx, r, func(ctx context.Context, c *aeron.Client, rng *rand.Rand) error {
		sources := []int64{l.newSource(), l.newSource()}[:1+rng.IntN(2)]
		pub, err := r.addPublisher(ctx, c, len(sources) == 1 && rng.IntN(3) == 0)
		if err != nil {
			return err
		}
		defer pub.Close()
		end := pub.Close // from another goroutine, in mid-Send
		if rng.IntN(3) == 0 {
			end = c.Close
		}
		defer context.AfterFunc(ctx, func() { _ = end() })()
		errs := make([]error, len(sources))
		var running sync.WaitGroup
		for i, source := range sources {
			running.Go(func() {
				errs[i] = l.publish(ctx, pub, source, func(seq int64) int {
					if seq%2000 == 0 {
						time.Sleep(time.Millisecond)
					}
					return numberedHeader + rand.IntN([]int{50, 50, 1500, 8000}[seq%4])
				})
			})
		}
		running.Wait()
		return errors.Join(errs...)
	})
}

func runSoakReader(ctx context.Context, r role) error {
	return soak(ctx, r, func(ctx context.Context, c *aeron.Client, rng *rand.Rand) error {
		sub, err := c.AddSubscription(ctx, r.Channel, streamID)
		if err != nil {
			return err
		}
		defer context.AfterFunc(ctx, func() { _ = sub.Close() })()
		defer sub.Close()
		type progress struct {
			seq  int64
			gaps int
		}
		sources, sessionGaps := map[int64]progress{}, map[int32]int{}
		for m := new(aeron.Message); ; {
			err := sub.Receive(ctx, m)
			if gap, ok := errors.AsType[*aeron.GapError](err); ok {
				sessionGaps[gap.SessionID]++
				continue
			}
			if errors.Is(err, aeron.ErrDamagedLog) {
				return faultError{err}
			} else if err != nil {
				return err
			}
			source, seq, err := parseNumbered(m)
			if err != nil {
				return err
			}
			last, now := sources[source], progress{seq, sessionGaps[m.SessionID]}
			if last.seq != 0 && (now.seq <= last.seq || now.seq > last.seq+1 && now.gaps == last.gaps) {
				return faultError{fmt.Errorf("message %d follows %d at %d, with no gap reported", now.seq, last.seq, m.Position)}
			}
			if sources[source] = now; r.Channel != ipc && rng.IntN(20_000) == 0 {
				time.Sleep(400 * time.Millisecond) // the untethered one is dropped for this
			}
		}
	})
}

// TestSoak kills, stops and restarts a driver, publishers and readers at random, several at a time.
// After each fault the witness must get every message that was accepted, and the shared log must flow.
// For a long run: go test ./internal/testkit/survival -run Soak -v -soak 10m -timeout 0
func TestSoak(t *testing.T) {
	s := newStage(t)
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(t.Context(), *soakTime+patience)
	defer cancel()
	s.Liveness, s.Unblock = soakLiveness, soakUnblock
	rng := rand.New(rand.NewPCG(*soakSeed, 0))

	names := []string{"driver", "soak-publisher", "soak-publisher", "soak-publisher", "soak-reader", "soak-reader"}
	players := make([]*proc.Process, len(names))
	enter := func(i int) {
		r := s.role
		if r.Name, r.Seed = names[i], rng.Uint64(); i == len(names)-1 {
			r.Channel += "|tether=false"
		}
		if players[i] = s.spawn(r); i == 0 {
			s.hear(players[0], "ready")
		}
	}
	enter(0)
	idle := s.footprint(players[0].Pid())
	w := s.witness()
	for i := range players[1:] {
		enter(i + 1)
	}

	var kills, stops, exits int
	for end := time.Now().Add(*soakTime); time.Now().Before(end); w.settle() {
		time.Sleep(time.Duration(rng.IntN(300)) * time.Millisecond)
		for i, p := range players {
			if err := p.Err(); err != nil {
				t.Fatalf("%s: %v", names[i], err)
			}
		}
		var stopped []*proc.Process
		for _, i := range rng.Perm(len(players))[:1+rng.IntN(2)] {
			if rng.IntN(2) == 0 {
				s.signal(players[i], syscall.SIGSTOP)
				stopped = append(stopped, players[i])
			} else {
				if players[i].Kill(); !strings.Contains(players[i].Err().Error(), "killed") {
					t.Fatalf("%s: %v", names[i], players[i].Err())
				}
				enter(i)
				kills++
			}
		}
		if stops += len(stopped); len(stopped) > 0 {
			time.Sleep(time.Duration(rng.Int64N(int64(longestStop))))
		}
		for _, p := range stopped {
			s.signal(p, syscall.SIGCONT)
		}
		// A newcomer that gets through several laps shows that the log is not stuck. It may
		// be evicted instead, if the machine is busy. Then it exits or dies in mid-write.
		r := s.role
		r.Name, r.Signal = "flooder", []syscall.Signal{0, syscall.SIGKILL}[rng.IntN(2)]
		p := s.spawn(r)
		if _, err := p.ReadLine(s.ctx); s.ctx.Err() != nil {
			t.Fatal("the shared log is stuck: ", err)
		}
		if r.Signal == 0 {
			_ = p.WriteLine("stop") // fails only if it has exited
		}
		exits++
	}
	t.Logf("%d kills, %d stops, %d exits in mid-write; the witness has had %d messages", kills, stops, exits, w.settle())
	for _, p := range players[1:] {
		s.ok(p.WriteLine("stop"))
		s.hear(p, "done")
	}
	w.settle()
	w.leave()
	s.returnsTo(players[0].Pid(), idle)
}
