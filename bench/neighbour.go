//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/testkit/netns"
)

// A neighbour is a TCP connection that sends as fast as it can.
type neighbour struct {
	received atomic.Int64
	ends     [2]net.Conn
	running  sync.WaitGroup
}

// startNeighbour sends from one end of an emulated link to the other, with the kernel's congestion
// control of that name.
func startNeighbour(ctx context.Context, from, to *netns.Namespace, algorithm string) (*neighbour, error) {
	var listener net.Listener
	if err := to.Do(func() (err error) {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp4", netns.AddrB+":0")
		return err
	}); err != nil {
		return nil, err
	}
	defer listener.Close()
	dialer := net.Dialer{Control: func(_, _ string, c syscall.RawConn) error {
		var refusal error
		err := c.Control(func(fd uintptr) {
			refusal = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, algorithm)
		})
		if refusal != nil {
			return unavailable{fmt.Errorf("TCP's %s: %w", algorithm, refusal)}
		}
		return err
	}}
	n := &neighbour{}
	err := from.Do(func() (err error) {
		n.ends[0], err = dialer.DialContext(ctx, "tcp4", listener.Addr().String())
		return err
	})
	if err != nil {
		return nil, err
	}
	if n.ends[1], err = listener.Accept(); err != nil {
		return nil, errors.Join(err, n.ends[0].Close())
	}
	repeat := func(transfer func([]byte) (int, error), total *atomic.Int64) {
		for buffer := make([]byte, 64<<10); ; {
			count, err := transfer(buffer)
			if total.Add(int64(count)); err != nil {
				return
			}
		}
	}
	n.running.Go(func() { repeat(n.ends[0].Write, new(atomic.Int64)) })
	n.running.Go(func() { repeat(n.ends[1].Read, &n.received) })
	return n, nil
}

// stop resets the connection, so that what is buffered is not sent. It may be called again.
func (n *neighbour) stop() {
	for _, end := range n.ends {
		_ = end.(*net.TCPConn).SetLinger(0)
		end.Close()
	}
	n.running.Wait()
}
