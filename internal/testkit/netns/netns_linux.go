package netns

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func create() (file *os.File, err error) {
	err = visit(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() error {
		file, err = os.Open(threadNamespace)
		return err
	})
	return file, err
}

func enter(file *os.File, fn func() error) error {
	return visit(func() error { return join(file) }, fn)
}

// openTap makes a TAP device in this thread's namespace. The file is not given to Go's poller, which
// every frame would wake.
func openTap(name string) (*os.File, error) {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open /dev/net/tun: %w", err)
	}
	file := os.NewFile(uintptr(fd), name)
	request, err := unix.NewIfreq(name)
	if err == nil {
		request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
		err = errors.Join(unix.IoctlIfreq(fd, unix.TUNSETIFF, request), unix.SetNonblock(fd, true))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("make a TAP device: %w", err), file.Close())
	}
	return file, nil
}

func join(file *os.File) error { return unix.Setns(int(file.Fd()), unix.CLONE_NEWNET) }

// visit calls fn on a thread that move has put into another namespace, then brings the thread home.
// The thread has to live on, since children that it started are killed when it ends.
func visit(move, fn func() error) (err error) {
	runtime.LockOSThread()
	home, err := os.Open(threadNamespace)
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer home.Close()
	if err := move(); err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer func() {
		if stuck := join(home); stuck != nil {
			err = fmt.Errorf("leave the network namespace: %w", stuck)
			return // still locked, so no other goroutine gets this thread
		}
		runtime.UnlockOSThread()
	}()
	return fn()
}
