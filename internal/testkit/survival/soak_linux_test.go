package survival

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/testkit/proc"
)

var (
	soakTime = flag.Duration("soak", 5*time.Second, "how long TestSoak runs")
	soakSeed = flag.Uint64("soak.seed", 1, "seed of TestSoak's faults")
)

// A soak message is a checksum of the rest, its source, its number in that
// source, and noise. A source is one publication's lifetime.
const soakHeader = 4 + 8 + 8

const (
	soakLiveness = 500 * time.Millisecond
	// A publisher that is stopped in mid-write for longer than this may, when it
	// continues, damage a shared log. So stops stay well below it.
	soakUnblock = 4 * time.Second
)

// sometimes returns a context that ends after a random part of a second, when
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
				if err != nil && !over && c.Err() == nil {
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

// faultError is what must never happen, whatever else has.
type faultError struct{ error }

func runSoakPublisher(ctx context.Context, r role) error {
	buf := make([]byte, 8<<10)
	return soak(ctx, r, func(ctx context.Context, c *aeron.Client, rng *rand.Rand) (err error) {
		var pub interface {
			Send(context.Context, []byte) (int64, error)
			Close() error
		}
		if rng.IntN(2) == 0 {
			pub, err = c.AddPublication(ctx, r.Channel, streamID)
		} else {
			pub, err = c.AddExclusivePublication(ctx, r.Channel, streamID)
		}
		if err != nil {
			return err
		}
		defer context.AfterFunc(ctx, func() { _ = pub.Close() })() // from another goroutine, in mid-Send
		defer pub.Close()
		binary.LittleEndian.PutUint64(buf[4:], rand.Uint64())
		for seq := uint64(1); err == nil; seq++ {
			msg := buf[:soakHeader+rng.IntN([]int{50, 50, 1500, len(buf) - soakHeader}[seq%4])]
			binary.LittleEndian.PutUint64(msg[12:], seq)
			for i := soakHeader; i < len(msg); i += 16 {
				msg[i] = byte(seq)
			}
			binary.LittleEndian.PutUint32(msg, crc32.ChecksumIEEE(msg[4:]))
			if _, err = pub.Send(ctx, msg); seq%200 == 0 {
				time.Sleep(time.Millisecond)
			}
		}
		return err
	})
}

func runSoakReader(ctx context.Context, r role) error {
	messages, gaps := 0, 0
	defer func() { fmt.Println(messages, "messages,", gaps, "gaps") }()
	return soak(ctx, r, func(ctx context.Context, c *aeron.Client, rng *rand.Rand) error {
		sub, err := c.AddSubscription(ctx, r.Channel, streamID)
		if err != nil {
			return err
		}
		defer context.AfterFunc(ctx, func() { _ = sub.Close() })()
		defer sub.Close()
		type progress struct {
			seq  uint64
			gaps int
		}
		sources, sessionGaps := map[uint64]progress{}, map[int32]int{}
		for m := new(aeron.Message); ; messages++ {
			err := sub.Receive(ctx, m)
			if gap, ok := errors.AsType[*aeron.GapError](err); ok {
				sessionGaps[gap.SessionID]++
				gaps++
				continue
			}
			if errors.Is(err, aeron.ErrDamagedLog) {
				return faultError{err}
			} else if err != nil {
				return err
			}
			if len(m.Data) < soakHeader || binary.LittleEndian.Uint32(m.Data) != crc32.ChecksumIEEE(m.Data[4:]) {
				return faultError{fmt.Errorf("corrupt message of %d bytes at %d", len(m.Data), m.Position)}
			}
			source := binary.LittleEndian.Uint64(m.Data[4:])
			last, now := sources[source], progress{binary.LittleEndian.Uint64(m.Data[12:]), sessionGaps[m.SessionID]}
			if last.seq != 0 && (now.seq <= last.seq || now.seq > last.seq+1 && now.gaps == last.gaps) {
				return faultError{fmt.Errorf("message %d follows %d at %d, with no gap reported", now.seq, last.seq, m.Position)}
			}
			if sources[source] = now; r.Channel != ipc && rng.IntN(20_000) == 0 {
				time.Sleep(400 * time.Millisecond) // the untethered one is dropped for this
			}
		}
	})
}

// TestSoak kills, stops and restarts a driver, publishers and readers at random.
// For a long run: go test ./internal/testkit/survival -run Soak -v -soak 10m -timeout 0
func TestSoak(t *testing.T) {
	s := newStage(t)
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(t.Context(), *soakTime+patience)
	defer cancel()
	s.Liveness, s.Unblock = soakLiveness, soakUnblock
	rng := rand.New(rand.NewPCG(*soakSeed, 0))

	names := []string{"driver", "soak-publisher", "soak-publisher", "soak-publisher", "soak-reader", "soak-reader", "soak-reader"}
	players := make([]*proc.Process, len(names))
	var idle footprint
	enter := func(i int) {
		r := s.role
		if r.Name, r.Seed = names[i], rng.Uint64(); i == len(names)-1 {
			r.Channel += "|tether=false"
		}
		if players[i] = s.spawn(r); i == 0 {
			s.hear(players[0], "ready")
		}
	}
	for i := range players {
		if enter(i); i == 0 {
			idle = s.footprint(players[0].Pid())
		}
	}

	kills, stops := 0, 0
	for end := time.Now().Add(*soakTime); time.Now().Before(end); {
		time.Sleep(time.Duration(rng.IntN(600)) * time.Millisecond)
		for i, p := range players {
			if err := p.Err(); err != nil {
				t.Fatalf("%s: %v", names[i], err)
			}
		}
		if i := rng.IntN(len(players)); rng.IntN(2) == 0 {
			players[i].Kill()
			enter(i)
			kills++
		} else {
			s.signal(players[i], syscall.SIGSTOP)
			time.Sleep(time.Duration(rng.Int64N(int64(2 * soakLiveness))))
			s.signal(players[i], syscall.SIGCONT)
			stops++
		}
	}
	t.Logf("%d kills, %d stops", kills, stops)
	for i, p := range players[1:] {
		s.ok(p.WriteLine("stop"))
		if names[i+1] == "soak-reader" {
			line, _ := p.ReadLine(s.ctx)
			t.Log("since its last kill, a reader has had", line)
		}
		s.hear(p, "done")
	}
	s.returnsTo(players[0].Pid(), idle)
}
