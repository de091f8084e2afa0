// Package netns makes private network namespaces for tests and benchmarks, joins them with
// virtual links and drops their packets. It needs Linux, root, iproute2 and nftables.
package netns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// The interface that [Link] gives each of its two namespaces, and their addresses on it.
const (
	Device = "eth0"
	AddrA  = "192.0.2.1"
	AddrB  = "192.0.2.2"
	AddrA6 = "2001:db8::1"
	AddrB6 = "2001:db8::2"
)

const threadNamespace = "/proc/thread-self/ns/net"

// A Namespace is a network of its own, with no way out. It has no name in the file system, so it
// lasts only until it is closed and the processes in it have ended.
type Namespace struct {
	file *os.File
}

// New makes a namespace whose loopback interface is up and carries IPv4 multicast.
func New() (*Namespace, error) {
	file, err := create()
	if err != nil {
		return nil, fmt.Errorf("make a network namespace: %w", err)
	}
	n := &Namespace{file}
	if err := n.IP("link set lo up multicast on", "route add 224.0.0.0/4 dev lo"); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// Do calls fn inside the namespace. Sockets that fn opens and processes that it starts stay there;
// goroutines that it starts do not. A nil Namespace stands for the caller's own.
func (n *Namespace) Do(fn func() error) error {
	if n == nil {
		return fn()
	}
	return enter(n.file, fn)
}

// Close lets go of the namespace.
func (n *Namespace) Close() error { return n.file.Close() }

// IP runs commands of ip(8) in the namespace, such as "link set lo gso_max_segs 1".
func (n *Namespace) IP(commands ...string) error {
	return n.script(strings.Join(commands, "\n"), "ip", "-batch", "-")
}

// Filter replaces the namespace's nftables rules for arriving packets. A rule may remember 32-bit
// values in the set @seen. With no rules, every packet arrives.
func (n *Namespace) Filter(rules ...string) error {
	return n.script(`flush ruleset
table inet faults {
	set seen { typeof @th,0,32; flags dynamic; }
	chain input {
		type filter hook input priority 0
		`+strings.Join(rules, "\n")+`
	}
}`, "nft", "-f", "-")
}

// Lose drops the given share (0 to 1) of the UDP packets that arrive in the namespace, at random.
// A batch sent with segmentation offload is one packet, unless its link has gso_max_segs 1.
func (n *Namespace) Lose(share float64) error {
	const scale = 1_000_000
	if share >= 1 {
		return n.Filter("meta l4proto udp drop")
	}
	return n.Filter(fmt.Sprintf("meta l4proto udp numgen random mod %d < %d drop", scale, int(share*scale)))
}

// Link joins two namespaces with a veth pair, and routes their multicast over it.
// The link cuts offloaded batches into single datagrams, as a wire does.
func Link(a, b *Namespace) error {
	if err := a.IP("link add " + Device + " type veth peer name " + Device + " netns " + b.path()); err != nil {
		return err
	}
	return errors.Join(a.raise(AddrA, AddrA6), b.raise(AddrB, AddrB6))
}

// Taps gives each of two namespaces a TAP device with the addresses that [Link] would give it, and
// returns them as files whose descriptors do not block. The caller carries Ethernet frames between them, and
// closes them. The devices have no offloads, so each frame holds one datagram or segment.
func Taps(a, b *Namespace) (taps [2]*os.File, err error) {
	addresses := [2][2]string{{AddrA, AddrA6}, {AddrB, AddrB6}}
	for i, n := range []*Namespace{a, b} {
		err = errors.Join(err, enter(n.file, func() (err error) {
			taps[i], err = openTap(Device)
			return err
		}))
		if err == nil {
			// Without ARP a device sends to its own hardware address, so both have the same one.
			err = errors.Join(n.IP("link set "+Device+" address 02:00:00:00:00:01 arp off txqueuelen 20000"), n.raise(addresses[i][0], addresses[i][1]))
		}
	}
	if err != nil {
		_, _ = taps[0].Close(), taps[1].Close() // a nil file refuses
	}
	return taps, err
}

func (n *Namespace) raise(v4, v6 string) error {
	return n.IP(
		"address add "+v4+"/24 dev "+Device,
		"address add "+v6+"/64 dev "+Device+" nodad",
		"link set "+Device+" gso_max_segs 1 up",
		"route replace 224.0.0.0/4 dev "+Device,
	)
}

func (n *Namespace) script(text, program string, args ...string) error {
	// Never through Do: a nil Namespace must not reconfigure the host.
	return enter(n.file, func() error {
		cmd := exec.Command(program, args...)
		cmd.Stdin = strings.NewReader(text + "\n")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", program, err, out)
		}
		return nil
	})
}

// ID identifies the namespace to [Adopt].
func (n *Namespace) ID() (string, error) {
	return os.Readlink(fmt.Sprintf("/proc/self/fd/%d", n.file.Fd()))
}

// Adopt returns the namespace that this process was started in, which must have the given [Namespace.ID].
func Adopt(id string) (*Namespace, error) {
	file, err := os.Open(threadNamespace)
	if err != nil {
		return nil, err
	}
	n := &Namespace{file}
	if own, err := n.ID(); own != id {
		return nil, errors.Join(fmt.Errorf("this process is in network namespace %q, not %q", own, id), err, n.Close())
	}
	return n, nil
}

// Bridge joins namespaces in one Ethernet segment that carries multicast, and gives each the address
// that [Host] returns for its index. The first holds the bridge, so it must outlast the others.
func Bridge(hosts ...*Namespace) error {
	hub := hosts[0]
	err := hub.IP("link add " + Device + " type bridge mcast_snooping 0")
	for i, n := range hosts {
		if i > 0 && err == nil {
			port := fmt.Sprint("port", i)
			err = hub.IP("link add "+port+" type veth peer name "+Device+" netns "+n.path(), "link set "+port+" master "+Device+" up")
		}
		if err == nil {
			err = n.IP("address add "+Host(i)+"/24 dev "+Device, "link set "+Device+" up", "route replace 224.0.0.0/4 dev "+Device)
		}
	}
	return err
}

// Host returns the address of the namespace that has index i in a [Bridge].
func Host(i int) string { return fmt.Sprint("192.0.2.", i+1) }

// path names the namespace to other programs.
func (n *Namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd()) }
