package channels

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/uri"
)

// route is a UDP channel with its names resolved.
type route struct {
	params *params.Channel
	// endpoint and control are invalid where the channel has none.
	endpoint, control netip.AddrPort
	// local is the address of the channel's interface, or else a wildcard.
	local netip.AddrPort
	iface udp.Interface // for multicast
	// findAgain returns what iface should be now. It is safe from any goroutine.
	findAgain func() (udp.Interface, error)
}

// resolve looks up the names in c. It may block, and so runs on a worker.
func resolve(ctx context.Context, lookup Lookup, c *params.Channel) (*route, error) {
	r := &route{params: c}
	var err error
	if !c.Endpoint.IsZero() {
		r.endpoint, err = lookup(ctx, "endpoint", c.Endpoint)
	}
	if err == nil && !c.Control.IsZero() {
		r.control, err = lookup(ctx, "control", c.Control)
	}
	if r.endpoint.Addr().IsUnspecified() && r.control.Addr().Is6() {
		// A wildcard takes the family of the address that it talks to.
		r.endpoint = netip.AddrPortFrom(netip.IPv6Unspecified(), r.endpoint.Port())
	}
	if err == nil {
		err = r.findInterface(ctx, lookup)
	}
	if err == nil && r.multicast() {
		if group := r.endpoint.Addr().AsSlice(); group[len(group)-1]%2 == 0 {
			err = fmt.Errorf("the last byte of the multicast data address %s must be odd", r.endpoint.Addr())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w: channel=%s", err, c.Text)
	}
	return r, nil
}

func (r *route) findInterface(ctx context.Context, lookup Lookup) (err error) {
	spec := r.params.Interface
	addr := udp.Wildcard(cmp.Or(r.endpoint.Addr(), r.control.Addr(), netip.IPv4Unspecified()))
	if spec.Host != "" {
		host, err := lookup(ctx, "interface", uri.Address{Host: spec.Host, Port: spec.Port})
		if err != nil {
			return err
		}
		addr = host.Addr()
	}
	bits := spec.Bits
	if addr.IsUnspecified() {
		bits = 0
	} else if bits < 0 {
		bits = addr.BitLen()
	}
	prefix, multicast := netip.PrefixFrom(addr, bits), r.multicast()
	switch {
	case spec.Name != "":
		r.findAgain = func() (udp.Interface, error) { return udp.InterfaceNamed(spec.Name, addr) }
		r.iface, err = r.findAgain()
	case multicast && addr.IsUnspecified():
		err = r.findDefaultInterface(prefix)
	case multicast || !addr.IsUnspecified() && bits < addr.BitLen():
		r.findAgain = func() (udp.Interface, error) { return udp.InterfaceIn(prefix, multicast) }
		r.iface, err = r.findAgain()
	}
	r.local = netip.AddrPortFrom(cmp.Or(r.iface.Addr, addr), spec.Port)
	return err
}

// findDefaultInterface chooses for a group whose channel names no interface. The routing table decides.
// Without a route it is the best of all, and later changes do not move it to another that has no route.
func (r *route) findDefaultInterface(all netip.Prefix) (err error) {
	group := r.endpoint.Addr()
	first, routed := udp.InterfaceFor(group)
	if !routed {
		first, err = udp.InterfaceIn(all, true)
	}
	r.iface, r.findAgain = first, func() (udp.Interface, error) {
		if i, routed := udp.InterfaceFor(group); routed {
			return i, nil
		}
		return udp.InterfaceNamed(first.Name, group)
	}
	return err
}

// socketOptions returns the options that follow from the channel's addresses, for a socket at bind.
// answers says whether its peers speak first.
func (r *route) socketOptions(bind netip.AddrPort, answers bool) udp.Options {
	c := r.params
	// Destinations that are added later may be of either family, and a name may move to the other.
	anyFamily := c.Mode == params.ModeManual && !r.control.IsValid() || isName(c.Endpoint) || isName(c.Control)
	return udp.Options{
		Bind: bind, Answers: answers, AnyFamily: anyFamily && bind.Port() == 0,
		Interface: r.iface, FindInterface: r.findAgain, TTL: c.TTL, HostOnly: c.HostOnly,
	}
}

// multicast reports whether the endpoint is a group.
func (r *route) multicast() bool { return r.endpoint.Addr().IsMulticast() }

// canonicalForm returns the channel's canonical form, which is equal for channels that
// share a socket. It is empty for one that is shared only through its tag,
// because it has no address or asks for any port.
func (r *route) canonicalForm() string { return r.formWith(r.params.Endpoint, r.params.Control) }

func (r *route) formWith(endpoint, control fmt.Stringer) string {
	hasEndpoint, hasControl := r.endpoint.IsValid(), r.control.IsValid()
	switch {
	case r.multicast():
		return "UDP-" + r.local.String() + "-" + r.endpoint.String()
	case !hasEndpoint && !hasControl, hasEndpoint && r.endpoint.Port() == 0, hasControl && r.control.Port() == 0:
		return ""
	case !hasControl:
		return "UDP-" + r.local.String() + "-" + endpoint.String()
	case !hasEndpoint:
		return "UDP-" + control.String() + "-"
	}
	return "UDP-" + control.String() + "-" + endpoint.String()
}

// spyScopes returns the scopes in which a spy and a publication on this channel
// are matched: by the addresses as spelled, as resolved, and by tag. There is always at least one.
func (r *route) spyScopes() []string {
	var scopes []string
	if form := r.canonicalForm(); form != "" {
		scopes = append(scopes, form)
		if resolved := r.formWith(r.endpoint, r.control); resolved != form {
			scopes = append(scopes, resolved)
		}
	}
	if tag := r.params.Tags.Channel; tag != uri.NoTag {
		scopes = append(scopes, "tag "+strconv.FormatInt(tag, 10))
	}
	if scopes == nil {
		scopes = []string{"unmatched " + strconv.Quote(r.params.Text)}
	}
	return scopes
}

// spelledAs reports whether c spells its addresses as this channel does.
func (r *route) spelledAs(c *params.Channel) bool {
	return r.params.Endpoint == c.Endpoint && r.params.Control == c.Control && r.params.Interface == c.Interface
}

// sameAddresses reports whether two channels are spelled or resolved alike.
func (r *route) sameAddresses(other *route) bool {
	return r.spelledAs(other.params) || r.endpoint == other.endpoint && r.control == other.control && r.local == other.local
}

// addressless reports whether the channel names no endpoint or control address.
func (r *route) addressless() bool {
	none := func(a netip.AddrPort) bool { return !a.IsValid() || a.Addr().IsUnspecified() && a.Port() == 0 }
	return none(r.endpoint) && none(r.control)
}
