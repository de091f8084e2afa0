package names

import (
	"errors"
	"net"
	"net/netip"
	"sync"

	"github.com/aeron/aeron/internal/wire"
)

// conn is gossip's socket: a plainConn or a secure.Conn. Send is safe from any goroutine.
type conn interface {
	LocalAddr() netip.AddrPort
	// Start passes each datagram to receive, on a goroutine that Close ends.
	Start(receive func(data []byte, from netip.AddrPort))
	Send(data []byte, to netip.AddrPort, failed func(error))
	Close() error
}

type plainConn struct {
	socket  *net.UDPConn
	reading sync.WaitGroup
}

func listenPlain(local netip.AddrPort) (*plainConn, error) {
	network := "udp6"
	if local.Addr().Is4() {
		network = "udp4"
	}
	socket, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(local))
	return &plainConn{socket: socket}, err
}

func (c *plainConn) LocalAddr() netip.AddrPort {
	addr, _ := netip.ParseAddrPort(c.socket.LocalAddr().String()) // a bound socket's always parses
	return addr
}

func (c *plainConn) Start(receive func(data []byte, from netip.AddrPort)) {
	c.reading.Go(func() {
		buf := make([]byte, wire.MaxDatagram)
		for {
			n, from, err := c.socket.ReadFromUDPAddrPort(buf)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err == nil { // Windows reports here that an earlier datagram reached nobody
				receive(buf[:n], from)
			}
		}
	})
}

func (c *plainConn) Send(data []byte, to netip.AddrPort, failed func(error)) {
	if _, err := c.socket.WriteToUDPAddrPort(data, to); err != nil && !errors.Is(err, net.ErrClosed) {
		failed(err)
	}
}

func (c *plainConn) Close() error {
	err := c.socket.Close()
	c.reading.Wait()
	return err
}
