package channels

import (
	"fmt"
	"net/netip"

	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/counters"
)

// socketOpener opens sockets on a worker. It chooses their ports, and makes a new
// socket wait for an old one that is about to give up the same port.
type socketOpener struct {
	network   udp.Network
	lane      *resource.Lane
	counters  *resource.Counters
	noOffload bool

	closing map[uint16]int       // how many sockets are being closed, by port
	closed  task.Gate            // opens whenever one of those has closed
	unused  map[*socket]struct{} // the sockets that no agent has been given yet
}

// socket is an open socket, its claim on a port, and the counter that shows its address.
type socket struct {
	udp.Socket
	opener  *socketOpener
	ports   *portRange
	port    uint16 // as taken from ports
	address counters.Counter

	bothFamilies bool // it serves IPv4 and IPv6
}

// pendingSocket is a task's request for a socket. The zero value is ready to use.
type pendingSocket struct {
	socket *socket
	future task.Future[struct{}]
}

// await returns a socket for a channel, or [task.ErrWait]. Port 0 is replaced
// from ports. Unless the task calls publish, the socket is closed when the task ends.
func (o *socketOpener) await(t *task.Task, q *pendingSocket, ports *portRange, options udp.Options, channel string) (*socket, error) {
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
		q.socket = &socket{opener: o, ports: ports, port: port, bothFamilies: options.BothFamilies()}
		o.unused[q.socket] = struct{}{}
		t.Defer(q.socket.closeIfUnused)
	}
	s := q.socket
	options.Bind = netip.AddrPortFrom(options.Bind.Addr(), s.port)
	options.NoOffload = o.noOffload
	_, err := q.future.Await(t, o.lane, func() (struct{}, error) {
		opened, err := o.network.Open(options)
		if err != nil {
			return struct{}{}, fmt.Errorf("%w: channel=%s", err, channel)
		}
		s.Socket = opened
		return struct{}{}, nil
	})
	return s, err
}

func (o *socketOpener) closeUnused() {
	for s := range o.unused {
		if s.Socket != nil {
			_ = s.Close() // it was never used
		}
	}
}

func (s *socket) closeIfUnused() {
	if _, unused := s.opener.unused[s]; !unused {
		return
	}
	delete(s.opener.unused, s)
	s.ports.release(s.port)
	if s.Socket != nil {
		// The lane runs its jobs in order, so this close comes before any later open.
		s.opener.lane.Go(func() { _ = s.Close() }, func() {})
	}
}

// publish shows the socket's address to the clients of the channel whose status
// counter is statusID. If it succeeds, the caller must give the socket to an agent.
func (s *socket) publish(sending bool, registrationID int64, statusID int32) (err error) {
	spec := counters.AddressSpec(sending, registrationID, statusID, s.LocalAddr().String())
	spec.Value = counters.StatusActive
	if s.address, err = s.opener.counters.Allocate(spec); err == nil {
		delete(s.opener.unused, s)
	}
	return err
}

// markClosing records that the agent has been asked to close the socket.
func (s *socket) markClosing() {
	s.address.Set(counters.StatusClosing)
	s.opener.closing[s.LocalAddr().Port()]++
}

// markClosed records that the agent has closed the socket.
func (s *socket) markClosed() {
	o, port := s.opener, s.LocalAddr().Port()
	if o.closing[port]--; o.closing[port] == 0 {
		delete(o.closing, port)
	}
	s.ports.release(s.port)
	o.counters.Free(s.address)
	o.closed.Open()
}
