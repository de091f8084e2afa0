//go:build !portable

package agent

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/clock"
)

// shortSleep is the longest gap between sleeps for which a runner still counts as busy.
const shortSleep = 5 * time.Millisecond

// waiter sleeps in epoll. Deadlines go through a timerfd, because epoll's own timeout and the Go
// runtime's timers are both rounded up to a millisecond.
//
// A busy runner with a processor to spare blocks in epoll_wait itself. Any other parks its goroutine
// in the runtime's poller, on gate: a second epoll set that holds the first as a one-shot entry, so
// that traffic does not disturb the runtime while the runner is awake.
type waiter struct {
	epoll, timer int
	gate         *os.File
	gateConn     syscall.RawConn
	enterGate    func(fd uintptr) bool
	entered      bool

	eventMu sync.Mutex // keeps signal from writing to a closed descriptor
	event   int

	handlers  map[int32]Handler
	events    [64]unix.EpollEvent
	ready     int // how many events the last wait collected for poll
	timerAt   clock.Mono
	lastSleep clock.Mono
	spare     bool // GOMAXPROCS is at least SpareProcs
}

func (p *Poller) open() (err error) {
	p.waiter = waiter{
		epoll: -1, timer: -1, event: -1, timerAt: clock.Never,
		handlers: map[int32]Handler{}, spare: runtime.GOMAXPROCS(0) >= SpareProcs,
	}
	defer func() {
		if err != nil {
			err = errors.Join(os.NewSyscallError("creating an epoll set", err), p.close())
		}
	}()
	if p.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	if p.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK); err != nil {
		return err
	}
	if p.event, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return err
	}
	// Both are edge-triggered, so neither has to be read.
	for _, fd := range []int{p.timer, p.event} {
		if err = control(p.epoll, unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN|unix.EPOLLET); err != nil {
			return err
		}
	}
	return p.openGate()
}

func (w *waiter) openGate() error {
	gate, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	err = errors.Join(unix.SetNonblock(gate, true), control(gate, unix.EPOLL_CTL_ADD, w.epoll, unix.EPOLLONESHOT))
	w.gate = os.NewFile(uintptr(gate), "epoll")
	if err != nil {
		return err
	}
	w.enterGate = func(uintptr) bool {
		if w.entered {
			// Taking the event is what disarms the one-shot entry.
			w.collect(gate)
			return true
		}
		w.entered = true
		return control(gate, unix.EPOLL_CTL_MOD, w.epoll, unix.EPOLLIN|unix.EPOLLONESHOT) != nil
	}
	w.gateConn, err = w.gate.SyscallConn()
	return err
}

func control(epoll, op, fd int, events uint32) error {
	return unix.EpollCtl(epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

func (w *waiter) watch(fd int, h Handler) error {
	if err := control(w.epoll, unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN); err != nil {
		return os.NewSyscallError("epoll_ctl", err)
	}
	w.handlers[int32(fd)] = h
	return nil
}

func (w *waiter) unwatch(fd int) {
	delete(w.handlers, int32(fd))
	_ = control(w.epoll, unix.EPOLL_CTL_DEL, fd, 0) // fails only if fd was not watched
}

func (w *waiter) ownsProcessor() bool { return w.spare }

func (w *waiter) poll(now clock.Now) (work int) {
	n := w.ready
	w.ready = 0
	if n <= 0 && len(w.handlers) > 0 {
		n = w.collect(w.epoll)
	}
	for i := range n {
		fd := w.events[i].Fd
		if h := w.handlers[fd]; h != nil {
			work += h.OnReady(now)
		} else if int(fd) == w.timer {
			w.timerAt = clock.Never
		}
	}
	return work
}

func (w *waiter) wait(now, deadline clock.Mono) {
	// Setting a timer is slow, above all in a virtual machine, so one that is already set to
	// go off early is left alone.
	if deadline < w.timerAt {
		spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(deadline - now))}
		if unix.TimerfdSettime(w.timer, 0, &spec, nil) != nil {
			return
		}
		w.timerAt = deadline
	}
	busy := now-w.lastSleep < clock.Mono(shortSleep)
	w.lastSleep = now
	// If either way of waiting fails, the runner merely wakes early.
	if w.spare && busy {
		if w.entered {
			// The thread that the gate woke was the one that served the runtime's poller. Unless a yield
			// starts another, the program's other goroutines get no I/O for up to 20 ms.
			w.entered = false
			runtime.Gosched()
		}
		w.ready, _ = unix.EpollWait(w.epoll, w.events[:], -1)
		return
	}
	w.entered = false
	_ = w.gateConn.Read(w.enterGate)
	w.ready = w.collect(w.epoll)
}

// collect takes the events that an epoll set has now. It cannot block, so it uses a raw system
// call: an ordinary one would wake the Go scheduler's monitor thread.
func (w *waiter) collect(epoll int) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll),
		uintptr(unsafe.Pointer(&w.events[0])), uintptr(len(w.events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

func (w *waiter) signal() {
	w.eventMu.Lock()
	defer w.eventMu.Unlock()
	one := [8]byte{1}
	_, _ = unix.Write(w.event, one[:]) // fails only once closed, when nobody sleeps
}

func (w *waiter) close() (err error) {
	w.eventMu.Lock()
	defer w.eventMu.Unlock()
	if w.gate != nil {
		err = w.gate.Close()
		w.gate = nil
	}
	for _, fd := range []*int{&w.epoll, &w.timer, &w.event} {
		if *fd >= 0 {
			err = errors.Join(err, unix.Close(*fd))
			*fd = -1
		}
	}
	return err
}
