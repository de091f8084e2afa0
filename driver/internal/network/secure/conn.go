package secure

import (
	"bytes"
	"errors"
	"net/netip"
	"sync"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/clock"
)

// Conn is a secure socket with a goroutine of its own, for code that is not an agent. Its methods
// are safe from any goroutine.
type Conn struct {
	socket  udp.Socket
	poller  *agent.Poller
	runner  *agent.Runner
	duty    *Duty
	running sync.WaitGroup
	batch   udp.Batch
	receive func(data []byte, from netip.AddrPort)
}

// Listen opens a Conn. It is silent until Start.
func (n *Network) Listen(bind netip.AddrPort) (*Conn, error) {
	poller, err := agent.NewPoller()
	if err != nil {
		return nil, err
	}
	socket, err := n.Open(udp.Options{Bind: bind})
	if err != nil {
		return nil, errors.Join(err, poller.Close())
	}
	c := &Conn{socket: socket, poller: poller, duty: n.Duty(poller)}
	c.runner = agent.NewRunner(n.config.Clock, poller, c.duty)
	if err := socket.Watch(poller, c); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Start passes each datagram to receive, which must not keep it, until Close.
func (c *Conn) Start(receive func(data []byte, from netip.AddrPort)) {
	c.receive = receive
	c.running.Go(func() { c.runner.Run(nil) })
}

// OnReady implements [agent.Handler].
func (c *Conn) OnReady(clock.Now) int {
	datagrams := c.socket.Receive(&c.batch)
	for _, d := range datagrams {
		c.receive(d.Data, d.From)
	}
	return len(datagrams)
}

// LocalAddr returns the bound address.
func (c *Conn) LocalAddr() netip.AddrPort { return c.socket.LocalAddr() }

// Send sends a copy of data soon, and calls failed if the system refuses it.
func (c *Conn) Send(data []byte, to netip.AddrPort, failed func(error)) {
	datagrams := [][]byte{bytes.Clone(data)}
	c.duty.results.Push(func() {
		if _, err := c.socket.Send(to, datagrams); err != nil {
			failed(err)
		}
	})
}

// Close stops the goroutine and closes the socket.
func (c *Conn) Close() error {
	c.runner.Stop()
	c.running.Wait()
	return errors.Join(c.socket.Close(), c.poller.Close())
}
