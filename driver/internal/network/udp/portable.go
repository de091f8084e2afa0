package udp

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/internal/clock"
)

const (
	maxDatagram = 1 << 16

	// inboxLength is how far a portable socket's reader may get ahead of the agent.
	inboxLength = 4 * maxDatagram
)

// portable is a Network on package net alone.
type portable struct{}

// portableSocket has a goroutine that reads into one inbox while the agent works through the other.
type portableSocket struct {
	conn       *net.UDPConn
	local      netip.AddrPort
	timestamps bool
	handler    agent.Handler
	poller     *agent.Poller
	reader     sync.WaitGroup

	mu             sync.Mutex
	room           sync.Cond
	filling, taken inbox
	closed         bool
}

type inbox struct {
	space     []byte
	datagrams []Datagram
}

// Open implements Network.
func (portable) Open(o Options) (Socket, error) {
	conn, err := listen(o)
	if err != nil {
		return nil, err
	}
	s := &portableSocket{conn: conn, local: o.sourceAddr(conn), timestamps: o.Timestamps}
	s.room.L = &s.mu
	return s, nil
}

func (s *portableSocket) LocalAddr() netip.AddrPort { return s.local }

func (s *portableSocket) Send(to netip.AddrPort, datagrams [][]byte) (int, error) {
	for i, d := range datagrams {
		if _, err := s.conn.WriteToUDPAddrPort(d, to); err != nil {
			return i, err
		}
	}
	return len(datagrams), nil
}

func (s *portableSocket) Watch(p *agent.Poller, h agent.Handler) error {
	s.poller, s.handler = p, h
	s.reader.Go(s.read)
	return nil
}

func (s *portableSocket) read() {
	buffer := make([]byte, maxDatagram)
	for {
		n, from, err := s.conn.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil { // any other error concerns one datagram
			s.deliver(Datagram{Data: buffer[:n], From: unmap(from)})
		}
	}
}

func (s *portableSocket) deliver(d Datagram) {
	if s.timestamps {
		d.Time = time.Now().UnixNano()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	in := &s.filling
	for (len(in.space)+len(d.Data) > inboxLength || len(in.datagrams) >= inboxLength/64) && !s.closed {
		s.room.Wait()
	}
	in.space = append(in.space, d.Data...)
	d.Data = in.space[len(in.space)-len(d.Data) : len(in.space) : len(in.space)]
	if in.datagrams = append(in.datagrams, d); len(in.datagrams) == 1 {
		s.poller.Post(s)
	}
}

// OnReady implements agent.Handler. The poller may call it after Close.
func (s *portableSocket) OnReady(now clock.Now) int {
	if s.closed { // written only by this goroutine
		return 0
	}
	return s.handler.OnReady(now)
}

func (s *portableSocket) Receive(*Batch) []Datagram {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filling, s.taken = inbox{s.taken.space[:0], s.taken.datagrams[:0]}, s.filling
	s.room.Signal()
	return s.taken.datagrams
}

func (s *portableSocket) Close() error {
	s.mu.Lock()
	s.closed = true
	s.room.Signal()
	s.mu.Unlock()
	err := s.conn.Close()
	s.reader.Wait()
	return err
}
