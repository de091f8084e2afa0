package netns_test

import (
	"net"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

func listen(t *testing.T, n *netns.Namespace, addr string) (conn net.PacketConn) {
	t.Helper()
	err := n.Do(func() (err error) {
		conn, err = net.ListenPacket("udp", net.JoinHostPort(addr, "0"))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestFilterDropsOnlyWhatItNames(t *testing.T) {
	a, b := testenv.Hosts(t)
	from, to := listen(t, a, netns.AddrA), listen(t, b, netns.AddrB)
	for _, share := range []float64{1, 0.5, 0} {
		if err := b.Lose(share); err != nil {
			t.Fatal(err)
		}
	}
	if err := b.Filter("udp length 12 drop"); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"lost", "arrives"} {
		if _, err := from.WriteTo([]byte(text), to.LocalAddr()); err != nil {
			t.Fatal(err)
		}
	}
	if err := to.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	buf := make([]byte, 16)
	if n, _, err := to.ReadFrom(buf); err != nil || string(buf[:n]) != "arrives" {
		t.Fatalf("read %q, %v", buf[:n], err)
	}
}

func TestIsolatedTestSeesOnlyLoopback(t *testing.T) {
	self := testenv.Isolate(t)
	if self == nil {
		return
	}
	if err := self.Lose(0.5); err != nil {
		t.Fatal(err)
	}
	all, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range all {
		if up := i.Flags&net.FlagUp != 0; up != (i.Name == "lo") || up && i.Flags&net.FlagMulticast == 0 {
			t.Errorf("interface %s has flags %v", i.Name, i.Flags)
		}
	}
}
