// Package sockets opens the sockets of channels: it chooses their ports, shows
// their addresses in counters, and makes a new socket wait for an old one that
// is about to give up its port.
package sockets

import (
	"fmt"
	"net/netip"

	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/counters"
)

// Opener opens the sockets of one driver.
type Opener struct {
	env     *core.Env
	network udp.Network
	closing map[uint16]int // by port
	closed  task.Gate
	held    map[*Socket]struct{} // those that no agent has been given yet
}

// NewOpener returns an opener of sockets on network.
func NewOpener(env *core.Env, network udp.Network) *Opener {
	return &Opener{env: env, network: network, closing: make(map[uint16]int), held: make(map[*Socket]struct{})}
}

// Close closes the sockets of unfinished tasks, once the workers have stopped.
func (o *Opener) Close() {
	for s := range o.held {
		if s.Socket != nil {
			_ = s.Close() // it was never used
		}
	}
}

// Socket is an open socket and its claim on a port.
type Socket struct {
	udp.Socket
	opener  *Opener
	ports   *Range
	port    uint16 // as taken from ports
	address counters.Counter
}

// Order is a task's request for a socket. The zero value is ready to use.
type Order struct {
	socket *Socket
	future task.Future[struct{}]
}

// Await returns a socket for a channel, or [task.ErrWait]. Port 0 is replaced
// from ports. Unless the task calls [Socket.Publish], the socket is closed when
// the task ends.
func (q *Order) Await(t *task.Task, o *Opener, ports *Range, options udp.Options, channel string) (*Socket, error) {
	if q.socket == nil {
		port, err := ports.take(options.Bind.Port())
		if err == nil && o.closing[port] > 0 {
			ports.release(port)
			return nil, o.closed.Wait(t)
		}
		if err != nil && len(o.closing) > 0 {
			return nil, o.closed.Wait(t)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: channel=%s", err, channel)
		}
		q.socket = &Socket{opener: o, ports: ports, port: port}
		o.held[q.socket] = struct{}{}
		t.Defer(q.socket.discardUnused)
	}
	s := q.socket
	options.Bind = netip.AddrPortFrom(options.Bind.Addr(), s.port)
	options.NoOffload = o.env.Settings.NoOffload
	_, err := q.future.Await(t, o.env.Workers.Sockets, func() (struct{}, error) {
		opened, err := o.network.Open(options)
		if err != nil {
			return struct{}{}, fmt.Errorf("%w: channel=%s", err, channel)
		}
		s.Socket = opened
		return struct{}{}, nil
	})
	return s, err
}

func (s *Socket) discardUnused() {
	if _, unused := s.opener.held[s]; !unused {
		return
	}
	delete(s.opener.held, s)
	s.ports.release(s.port)
	if s.Socket != nil {
		// In this lane the close comes before any later open.
		s.opener.env.Workers.Sockets.Go(func() { _ = s.Close() }, func() {})
	}
}

// Publish shows the socket's address to the clients of the channel whose status
// counter is statusID. If it succeeds, the caller must give the socket to an agent.
func (s *Socket) Publish(sender bool, registrationID int64, statusID int32) (err error) {
	spec := counters.AddressSpec(sender, registrationID, statusID, s.LocalAddr().String())
	spec.Value = counters.StatusActive
	if s.address, err = s.opener.env.Allocate(spec); err == nil {
		delete(s.opener.held, s)
	}
	return err
}

// Closing notes that the agent has been asked to close the socket.
func (s *Socket) Closing() {
	s.address.Set(counters.StatusClosing)
	s.opener.closing[s.LocalAddr().Port()]++
}

// Closed notes that it has done so.
func (s *Socket) Closed() {
	o, port := s.opener, s.LocalAddr().Port()
	if o.closing[port]--; o.closing[port] == 0 {
		delete(o.closing, port)
	}
	s.ports.release(s.port)
	o.env.Free(s.address)
	o.closed.Open()
}
