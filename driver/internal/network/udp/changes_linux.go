//go:build !portable

package udp

import (
	"encoding/binary"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/fdlimit"
)

// settleTime is how long changes to the network are gathered before they are acted on.
const settleTime = 100 * time.Millisecond

// changes is the process's one subscription to the kernel's news of interfaces, addresses and routes.
// It is open only while there are memberships, and its goroutine sleeps while nothing changes.
var changes changeWatcher

type changeWatcher struct {
	mu      sync.Mutex // guards the fields, and is held while a membership is renewed
	news    *os.File
	members map[*membership]struct{}
}

func (w *changeWatcher) add(m *membership) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.news == nil {
		news, err := openNews()
		if err != nil {
			return err
		}
		w.news, w.members = news, map[*membership]struct{}{}
		go w.follow(news)
	}
	w.members[m] = struct{}{}
	return nil
}

// remove makes sure that m's sockets are not used again.
func (w *changeWatcher) remove(m *membership) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.members, m); len(w.members) == 0 && w.news != nil {
		_ = w.news.Close() // it is only read
		w.news = nil
	}
}

func openNews() (*os.File, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fdlimit.Explain(os.NewSyscallError("socket", err))
	}
	const groups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR | unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_ROUTE
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		return nil, errors.Join(os.NewSyscallError("bind", err), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "netlink"), nil
}

// follow renews the memberships after each burst of changes, until news is closed.
func (w *changeWatcher) follow(news *os.File) {
	buffer, gathering := make([]byte, 32<<10), false
	for {
		n, err := news.Read(buffer)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			gathering = false
			_ = news.SetReadDeadline(time.Time{}) // fails only once it is closed
			w.each((*membership).renew)
			continue
		case err == nil:
			w.noteDeletions(buffer[:n])
		case !errors.Is(err, unix.ENOBUFS): // which means that some news was lost
			return
		}
		if !gathering {
			gathering = true
			_ = news.SetReadDeadline(time.Now().Add(settleTime))
		}
	}
}

// noteDeletions marks the memberships of interfaces that have gone, since one may return with the same index.
func (w *changeWatcher) noteDeletions(news []byte) {
	messages, _ := syscall.ParseNetlinkMessage(news)
	for _, message := range messages {
		if message.Header.Type == unix.RTM_DELLINK && len(message.Data) >= unix.SizeofIfInfomsg {
			index := int(binary.NativeEndian.Uint32(message.Data[4:]))
			w.each(func(m *membership) { m.lost = m.lost || m.options.Interface.Index == index })
		}
	}
}

func (w *changeWatcher) each(f func(*membership)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for m := range w.members {
		f(m)
	}
}
