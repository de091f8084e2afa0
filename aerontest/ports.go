package aerontest

import (
	"net"
	"sync"
	"testing"
)

// given holds the addresses that running tests have been handed, but may not have bound yet.
var given sync.Map

// FreeAddress returns a loopback host:port whose UDP port is free. No other
// running test of this process is given the same one.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	for {
		conn, err := net.ListenPacket("udp4", "127.0.0.1:0")
		if err != nil {
			tb.Fatal("aerontest:", err)
		}
		address := conn.LocalAddr().String()
		conn.Close()
		if _, taken := given.LoadOrStore(address, nil); !taken {
			tb.Cleanup(func() { given.Delete(address) })
			return address
		}
	}
}

// UDPChannel returns a unicast channel whose endpoint is a [FreeAddress].
func UDPChannel(tb testing.TB) string {
	tb.Helper()
	return "aeron:udp?endpoint=" + FreeAddress(tb)
}
