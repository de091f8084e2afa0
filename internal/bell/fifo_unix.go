//go:build unix

package bell

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/fdlimit"
)

// Both ends open a FIFO for reading and writing: neither then waits for the
// other, sees an end of file, or gets SIGPIPE.
const openFlags = unix.O_RDWR | unix.O_NONBLOCK | unix.O_CLOEXEC | unix.O_NOFOLLOW

// Create makes a slot's FIFO with exactly the permissions perm, unless it
// exists. The subdirectory [DirName] must exist. A FIFO outlives its listener,
// so that ringers can keep it open.
func Create(dir string, slot Slot, perm fs.FileMode) error {
	name := path(dir, slot)
	if err := unix.Mkfifo(name, uint32(perm)); err != nil && !errors.Is(err, fs.ErrExist) {
		// EPERM is how Linux says that a file system has no FIFOs, and EACCES that a security policy forbids them.
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINVAL) {
			err = ErrUnsupported
		}
		return &fs.PathError{Op: "mkfifo", Path: name, Err: err}
	}
	return os.Chmod(name, perm)
}

// Board is the [Ringer] for all bells of one driver. It opens each on first use,
// and keeps it open unless the process is short of descriptors.
type Board struct {
	mu  sync.RWMutex // held for writing only by Close, so a closed descriptor is never used
	dir *os.File     // nil once closed
	fds [Slots]atomic.Int32
}

// Open returns the board of the driver in dir.
func Open(dir string) (*Board, error) {
	f, err := os.Open(filepath.Join(dir, DirName))
	if err != nil {
		return nil, err
	}
	return &Board{dir: f}, nil
}

// Ring implements [Ringer]. If the FIFO is full the token is dropped, and the
// listener reports [Overflow] when it drains the FIFO.
func (b *Board) Ring(slot Slot, token int64) {
	if uint(slot) >= Slots || !b.mu.TryRLock() {
		return
	}
	defer b.mu.RUnlock()
	if b.dir == nil {
		return
	}
	fd := int(b.fds[slot].Load()) - 1
	if fd < 0 {
		var err error
		if fd, err = openSlot(int(b.dir.Fd()), slot); err != nil {
			return // the listener wakes on its timer instead
		}
		if fdlimit.Reserved(fd) || !b.fds[slot].CompareAndSwap(0, int32(fd+1)) {
			defer unix.Close(fd)
		}
	}
	var buf [8]byte
	binary.LittleEndian.PutUint64(buf[:], uint64(token))
	write(fd, buf[:])
}

// Close releases the descriptors. Ring does nothing afterwards.
func (b *Board) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.dir == nil {
		return nil
	}
	for i := range b.fds {
		if fd := int(b.fds[i].Swap(0)) - 1; fd >= 0 {
			_ = unix.Close(fd)
		}
	}
	err := b.dir.Close()
	b.dir = nil
	return err
}

// Listener receives the tokens of one slot. Either use a [Waiter], or have one
// goroutine poll Fd and call Drain.
type Listener struct {
	fd   int
	file *os.File // made by Waiter, which hands fd to Go's poller
	// A FIFO holds at least this much. So tokens can have been dropped only if a read fills buf.
	buf [4096]byte
}

// Listen opens a slot's FIFO. It may still hold tokens for an earlier listener.
func Listen(dir string, slot Slot) (*Listener, error) {
	name := path(dir, slot)
	fd, err := unix.Open(name, openFlags, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return &Listener{fd: fd}, nil
}

// Fd returns a descriptor that is readable while there are tokens.
func (l *Listener) Fd() int { return l.fd }

// Drain hands the waiting tokens to hear, without blocking, and returns how
// many there were.
func (l *Listener) Drain(hear func(token int64)) int {
	for total := 0; ; {
		n := read(l.fd, l.buf[:])
		for i := 0; i+8 <= n; i += 8 {
			hear(int64(binary.LittleEndian.Uint64(l.buf[i:])))
		}
		if total += n / 8; n < len(l.buf) {
			if total >= len(l.buf)/8 {
				hear(Overflow)
			}
			return total
		}
	}
}

// Waiter hands the listener to Go's poller. hear is given the tokens.
func (l *Listener) Waiter(hear func(token int64)) *Waiter {
	l.file = os.NewFile(uintptr(l.fd), "bell")
	conn, _ := l.file.SyscallConn() // fails only for a nil file
	return &Waiter{l.file, conn, func(uintptr) bool { return l.Drain(hear) > 0 }}
}

// Close stops listening.
func (l *Listener) Close() error {
	if l.file != nil {
		return l.file.Close()
	}
	return os.NewSyscallError("close", unix.Close(l.fd))
}
