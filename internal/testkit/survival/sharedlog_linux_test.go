package survival

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/internal/testkit/proc"
	"github.com/aeron/aeron/monitor"
)

var rounds = flag.Int("rounds", 12, "how many publishers the tests of shared logs end in mid-write")

// runFlooder publishes as fast as it can. When told to stop, it closes its client under the
// running call and exits at once.
func runFlooder(ctx context.Context, r role) error {
	l, err := r.openLedger()
	if err != nil {
		return err
	}
	c, err := aeron.Connect(ctx, r.clientConfig())
	if err != nil {
		return err
	}
	source := l.newSource()
	pub, err := r.addPublisher(ctx, c, r.Exclusive)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() {
		_ = c.Close()
		os.Exit(0)
	})
	fmt.Println("ended:", l.publish(context.Background(), pub, source, func(seq int64) int {
		if seq == 500 {
			fmt.Println("ready")
			if r.Signal != 0 {
				signalWhileRunning(r.Signal)
			}
		}
		return []int{1000, 8000}[seq%2]
	}))
	return c.Close()
}

// signalWhileRunning has the kernel send this process sig after every few milliseconds of processor
// time. A signal from another process would nearly always find a publisher asleep, waiting for room.
func signalWhileRunning(sig syscall.Signal) {
	var timer int32
	event := [16]int32{2: int32(sig)} // struct sigevent, with SIGEV_SIGNAL
	period := unix.NsecToTimespec(int64(3 * time.Millisecond))
	_, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_PROCESS_CPUTIME_ID, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer)))
	if errno == 0 {
		_, _, errno = unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&unix.ItimerSpec{Interval: period, Value: period})), 0, 0, 0)
	}
	if errno != 0 {
		panic(errno)
	}
}

// awaitSignal returns once a flooder's own signal has stopped or killed it.
func (s *stage) awaitSignal(p *proc.Process) {
	s.Helper()
	s.eventually(func() error {
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid())); err == nil && !bytes.Contains(stat, []byte(") T ")) {
			return fmt.Errorf("it is still running: %s", stat)
		}
		return nil
	})
}

// onSharedLog runs a test over IPC and UDP, with a witness, and a publication of this process on the log.
func onSharedLog(t *testing.T, configure func(*stage), test func(s *stage, w *witness, send func())) {
	t.Parallel()
	for _, medium := range []string{"ipc", "udp"} {
		t.Run(medium, func(t *testing.T) {
			s := newStage(t)
			if configure(s); medium == "udp" {
				s.Channel = aerontest.UDPChannel(t) + "|term-length=64k"
			}
			s.start("driver")
			w := s.witness()
			source, seq := w.newSource(), int64(0)
			pub, err := s.connect().AddPublication(s.ctx, s.Channel, streamID)
			s.ok(err)
			test(s, w, func() { // several laps of the log
				s.Helper()
				for range 500 {
					seq++
					_, err := pub.Send(s.ctx, number(make([]byte, 1000), source, seq))
					s.ok(err)
					w.count(source).Store(seq)
				}
			})
		})
	}
}

// No timeout ends in these two, so any wait for the publisher that has gone is for ever.
func TestPublishersThatCloseAndExitHoldNobodyUp(t *testing.T) {
	onSharedLog(t, func(*stage) {}, func(s *stage, w *witness, send func()) {
		for range *rounds {
			p := s.start("flooder")
			s.ok(p.WriteLine("stop"))
			send()
			w.settle()
		}
	})
}

func TestKilledPublishersHoldNobodyUp(t *testing.T) {
	onSharedLog(t, func(*stage) {}, func(s *stage, w *witness, send func()) {
		var longest time.Duration
		for range *rounds {
			s.Signal = syscall.SIGKILL
			s.awaitSignal(s.start("flooder"))
			killed := time.Now()
			send()
			w.settle()
			longest = max(longest, time.Since(killed))
		}
		s.Logf("after a kill, 500 messages took at most %v", longest)
	})
}

func shortTimeouts(s *stage) { s.Liveness, s.Unblock = 2*time.Second, 2100*time.Millisecond }

// thaw continues stopped flooders after every timeout has passed, and returns a function that
// waits until each has been told of its eviction.
func (s *stage) thaw(frozen ...*proc.Process) (wait func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	go func() {
		for time.Sleep(s.Unblock + 500*time.Millisecond); ctx.Err() == nil; time.Sleep(time.Millisecond) {
			for _, p := range frozen {
				_ = syscall.Kill(p.Pid(), syscall.SIGCONT) // again and again, for its timer runs on
			}
		}
	}()
	return func() {
		defer cancel()
		for _, p := range frozen {
			s.hear(p, aeron.ErrClientTimeout.Error())
			p.Kill()
		}
	}
}

func TestFrozenPublisherDamagesNothing(t *testing.T) {
	onSharedLog(t, shortTimeouts, func(s *stage, w *witness, send func()) {
		probe, err := s.connect().AddPublication(s.ctx, s.Channel, streamID)
		s.ok(err)
		for range max(*rounds/12, 1) {
			s.Signal = syscall.SIGSTOP
			p := s.start("flooder")
			// It is in the middle of a frame if the readers cannot get to the end.
			for s.awaitSignal(p); flushesSoon(s.ctx, probe); s.awaitSignal(p) {
				s.signal(p, syscall.SIGCONT)
			}
			wait := s.thaw(p)
			send()
			wait()
			send()
			w.settle()
		}
	})
}

func flushesSoon(ctx context.Context, pub *aeron.Publication) bool {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	return pub.Flush(ctx) == nil
}

func TestFrozenPublisherOfAnEndedStreamIsTold(t *testing.T) {
	onSharedLog(t, shortTimeouts, func(s *stage, w *witness, _ func()) {
		s.Exclusive, s.Signal = true, syscall.SIGSTOP
		var frozen []*proc.Process
		for range *rounds {
			p := s.start("flooder")
			s.awaitSignal(p)
			frozen = append(frozen, p)
		}
		s.thaw(frozen...)()
		w.settle()
	})
}

func TestToolsNameAFrozenPublisher(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	shortTimeouts(s)
	s.start("driver")
	c := s.connect()
	pub, sub := s.pair(c, streamID, streamID)
	claimer := s.start("claimer")
	s.signal(claimer, syscall.SIGSTOP)
	s.expect(sub, "before")
	sent := 0
	for ; pub.AvailableWindow() > 0; sent++ {
		s.send(pub, strconv.Itoa(sent))
	}
	name := fmt.Sprintf("process %d", claimer.Pid())
	s.eventually(func() error { return s.blames(pub, name) })

	time.Sleep(s.Unblock + 200*time.Millisecond)
	if n, err := sub.Poll(func([]byte, *aeron.Header) {}, 1); n != 0 || err != nil {
		t.Fatalf("read %d fragments past a claim whose owner can still write: %v", n, err)
	}
	s.ok(s.blames(pub, name))
	claimer.Kill()
	for i := range sent {
		s.expect(sub, strconv.Itoa(i))
	}
}

// blames returns an error unless both Send and the monitor name the process that holds pub back.
func (s *stage) blames(pub *aeron.Publication, name string) error {
	ctx, cancel := context.WithTimeout(s.ctx, 10*time.Millisecond)
	defer cancel()
	if _, err := pub.Send(ctx, nil); !errors.Is(err, aeron.ErrBackPressured) || !strings.Contains(err.Error(), name) {
		return fmt.Errorf("Send gave %w", err)
	}
	m := monitor.New(s.Dir)
	findings := m.Diagnose()
	if !slices.ContainsFunc(findings, func(f monitor.Finding) bool { return f.Severity == monitor.Problem && strings.Contains(f.Detail, name) }) {
		return fmt.Errorf("the monitor found %v", findings)
	}
	return nil
}

// A program that runs on with an open claim has its client stopped, which cuts the claim off from the log.
func TestClaimHeldPastTheTimeoutCannotDamageTheLog(t *testing.T) {
	onSharedLog(t, shortTimeouts, func(s *stage, w *witness, send func()) {
		send()
		c := s.connect()
		pub, err := c.AddPublication(s.ctx, s.Channel, streamID)
		s.ok(err)
		claim, err := pub.TryClaim(pub.MaxPayloadLength())
		for ; aeron.Retryable(err); claim, err = pub.TryClaim(pub.MaxPayloadLength()) {
			time.Sleep(time.Millisecond)
		}
		s.ok(err)
		send()
		for range 20 {
			for i := range claim.Bytes() {
				claim.Bytes()[i] = 0xff
			}
			send()
		}
		w.settle()
		s.fails(claim.Commit(), aeron.ErrClientTimeout, "claim")
	})
}

func TestHandlerIsToldThatItsBytesWereOverwritten(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.start("driver")
	c := s.connect()
	pub, fast := s.pair(c, streamID, streamID)
	slow, err := c.AddSubscription(s.ctx, ipc+"|tether=false", streamID)
	s.ok(err)
	s.eventually(func() error {
		if !slow.IsConnected() {
			return errors.New("no image")
		}
		return nil
	})
	s.roundTrip(pub, fast, "first")
	_, err = slow.Poll(func([]byte, *aeron.Header) {
		for pub.Position() < 4*int64(pub.TermLength()) {
			s.roundTrip(pub, fast, string(make([]byte, 1000)))
		}
	}, 1)
	s.fails(err, aeron.ErrOverwritten)
}
