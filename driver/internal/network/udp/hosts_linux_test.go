//go:build !portable

package udp

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

// inside opens the system's sockets in a namespace.
type inside struct{ *netns.Namespace }

func (n inside) Open(o Options) (s Socket, err error) {
	err = n.Do(func() (err error) {
		s, err = System.Open(o)
		return err
	})
	return s, err
}

func configure(t *testing.T, n *netns.Namespace, commands ...string) {
	t.Helper()
	if err := n.IP(commands...); err != nil {
		t.Fatal(err)
	}
}

func TestWildcardSocketAnswersFromTheAddressThatWasAsked(t *testing.T) {
	a, b := testenv.Hosts(t)
	for _, c := range []struct{ bind, client, second, prefix string }{
		{"0.0.0.0:0", netns.AddrA, "192.0.2.9", "/24"},
		{"[::]:0", netns.AddrA, "192.0.2.10", "/24"},
		{"[::]:0", netns.AddrA6, "2001:db8::9", "/64 nodad preferred_lft 0"},
	} {
		configure(t, b, "address add "+c.second+c.prefix+" dev eth0")
		server := open(t, inside{b}, Options{Bind: netip.MustParseAddrPort(c.bind), Answers: true})
		client := open(t, inside{a}, Options{Bind: netip.AddrPortFrom(netip.MustParseAddr(c.client), 0)})
		asked := netip.AddrPortFrom(netip.MustParseAddr(c.second), server.LocalAddr().Port())
		if from := client.pass(asked, server, []byte("question"))[0].From; from != client.LocalAddr() {
			t.Fatalf("%s: the question came from %s", c.bind, from)
		}
		for _, count := range []int{1, 5} { // five are sent as one buffer
			for _, d := range server.pass(client.LocalAddr(), client, slices.Repeat([][]byte{[]byte("answer")}, count)...) {
				if d.From != asked {
					t.Errorf("%s: asked %s, and %s answered", c.bind, asked, d.From)
				}
			}
		}
		configure(t, b, "address del "+c.second+c.prefix[:3]+" dev eth0")
		server.pass(client.LocalAddr(), client, []byte("from an address that the host still has"))
	}
}

func TestAnyFamilyReachesBoth(t *testing.T) {
	a, b := testenv.Hosts(t)
	from := open(t, inside{a}, Options{Bind: netip.MustParseAddrPort("0.0.0.0:0"), AnyFamily: true})
	if addr := from.LocalAddr().Addr(); addr != netip.IPv4Unspecified() {
		t.Errorf("the socket reports %s", addr)
	}
	for _, addr := range []string{netns.AddrB, netns.AddrB6} {
		to := open(t, inside{b}, Options{Bind: netip.AddrPortFrom(netip.MustParseAddr(addr), 0)})
		to.pass(from.pass(to.LocalAddr(), to, []byte("there"))[0].From, from, []byte("back"))
	}
}

func TestGroupsUseTheRoutedInterface(t *testing.T) {
	host, _ := testenv.Hosts(t)
	// Both have longer prefixes than eth0. The bridge has a carrier, and the other has none.
	configure(t, host,
		"link add docker0 type veth peer name inner", "address add 172.17.0.1/28 dev docker0", "address add fd00::1/80 dev docker0 nodad",
		"link set docker0 up", "link set inner up",
		"link add unplugged type veth peer name wall", "address add 10.9.0.1/30 dev unplugged", "link set unplugged up",
		"route add 239.2.0.0/16 dev docker0", "route add 239.3.0.0/16 dev unplugged", "route add 239.4.0.0/16 dev lo",
		"route add multicast ff05::/16 dev eth0 table local", "route add multicast ff08::/16 dev docker0 table local")
	for group, want := range map[string]string{
		"239.1.1.1": "eth0", "239.2.1.1": "docker0", "239.3.1.1": "", "239.4.1.1": "lo",
		"ff05::1": "eth0", "ff08::1": "docker0", "ff02::1%docker0": "docker0",
	} {
		// A carrier takes a moment to show.
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			var got Interface
			_ = host.Do(func() error {
				got, _ = InterfaceFor(netip.MustParseAddr(group))
				return nil
			})
			if got.Name == want {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("%s uses %q, want %q", group, got.Name, want)
			}
		}
	}
}
