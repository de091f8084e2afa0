package aerontest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
)

// These ports lie below those that systems choose for port 0, so a driver's
// other sockets cannot take one before the test has bound it.
const firstPort, endPort = 10000, 32768

// given holds the addresses that running tests have been handed, but may not have bound yet.
var given sync.Map

// FreeAddress returns a loopback host:port whose UDP port is free. No other
// running test of this process is given the same one.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	var err error
	for range 1000 {
		address := "127.0.0.1:" + strconv.Itoa(firstPort+rand.IntN(endPort-firstPort))
		if _, taken := given.LoadOrStore(address, nil); taken {
			continue
		}
		var conn net.PacketConn
		if conn, err = net.ListenPacket("udp4", address); err == nil {
			conn.Close()
			tb.Cleanup(func() { given.Delete(address) })
			return address
		}
		given.Delete(address)
	}
	tb.Fatal("aerontest: no port is free:", err)
	return ""
}

// UDPChannel returns a unicast channel whose endpoint is a [FreeAddress].
func UDPChannel(tb testing.TB) string {
	tb.Helper()
	return "aeron:udp?endpoint=" + FreeAddress(tb)
}
