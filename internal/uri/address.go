package uri

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Address is a host and port whose host has not been resolved.
type Address struct {
	Host string // a name or an IP address, without brackets; empty only in the zero Address
	Port uint16
}

var (
	errAddress   = errors.New("takes host:port, or [IPv6 address]:port")
	errInterface = errors.New("takes an address[:port][/prefix length], or {name}[:port]")
)

// ParseAddress reads host:port. As in package net, no host means every interface.
func ParseAddress(s string) (Address, error) {
	host, portText, err := net.SplitHostPort(s)
	if err != nil {
		return Address{}, errAddress
	}
	port, err := strconv.ParseUint(strings.TrimSpace(portText), 10, 16)
	if host = strings.TrimSpace(host); host == "" {
		host = "0.0.0.0"
	}
	if err != nil || !validHost(host) {
		return Address{}, errAddress
	}
	return Address{host, uint16(port)}, nil
}

// validHost refuses what cannot be a name or an address. Numbers that are no
// IPv4 address, such as 10.1 or 010.0.0.1, mean different things to different
// resolvers.
func validHost(host string) bool {
	if strings.ContainsAny(host, " \t/\\@?&=,;[]{}\"'") {
		return false
	}
	if strings.Contains(host, ":") || strings.Trim(host, "0123456789.") == "" {
		_, err := netip.ParseAddr(host)
		return err == nil
	}
	return true
}

// IsZero reports whether a is the zero Address, which stands for none.
func (a Address) IsZero() bool { return a.Host == "" }

// String returns host:port, or "" for the zero Address.
func (a Address) String() string {
	if a.IsZero() {
		return ""
	}
	return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))
}

// Interface selects a network interface, by name or by address and prefix.
type Interface struct {
	Name string // from the form {name}; if it is set, Host is not
	Host string // a name or an IP address, without brackets
	Port uint16
	Bits int // the prefix length, or -1 to match the whole address
}

// ParseInterface reads the value of the key "interface".
func ParseInterface(s string) (Interface, error) {
	i := Interface{Bits: -1}
	if rest, ok := strings.CutPrefix(s, "{"); ok {
		name, rest, closed := strings.Cut(rest, "}")
		a, err := ParseAddress(withPort(rest))
		if !closed || name == "" || err != nil || rest != "" && rest[0] != ':' {
			return Interface{}, errInterface
		}
		i.Name, i.Port = name, a.Port
		return i, nil
	}
	s, bitsText, hasBits := strings.Cut(s, "/")
	a, err := ParseAddress(withPort(strings.TrimSpace(s)))
	if err != nil || s == "" {
		return Interface{}, errInterface
	}
	i.Host, i.Port = a.Host, a.Port
	if hasBits {
		bits, err := strconv.ParseUint(strings.TrimSpace(bitsText), 10, 8)
		if ip, _ := netip.ParseAddr(i.Host); err != nil || bits > 128 || ip.Is4() && bits > 32 {
			return Interface{}, errInterface
		}
		i.Bits = int(bits)
	}
	return i, nil
}

func withPort(s string) string {
	if strings.LastIndexByte(s, ':') <= strings.LastIndexByte(s, ']') {
		return s + ":0"
	}
	return s
}

// IsZero reports whether i selects nothing in particular.
func (i Interface) IsZero() bool { return i.Name == "" && i.Host == "" }

// String returns the form that ParseInterface reads.
func (i Interface) String() string {
	s := strings.TrimSuffix(Address{i.Host, 0}.String(), ":0")
	if i.Name != "" {
		s = "{" + i.Name + "}"
	}
	if i.Port != 0 {
		s += ":" + strconv.Itoa(int(i.Port))
	}
	if i.Bits >= 0 && i.Host != "" {
		s += "/" + strconv.Itoa(i.Bits)
	}
	return s
}
