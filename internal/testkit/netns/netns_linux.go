package netns

import (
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
