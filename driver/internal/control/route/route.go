// Package route turns the names in a UDP channel into addresses, and says which
// channels are the same.
package route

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

// Lookup resolves the address that a URI gives under key.
type Lookup func(ctx context.Context, key string, a uri.Address) (netip.AddrPort, error)

// Route is a UDP channel with its addresses.
type Route struct {
	Params *params.Channel
	// Endpoint and Control are invalid where the channel has none.
	Endpoint, Control netip.AddrPort
	// Local is the address of the channel's interface, or else a wildcard.
	Local     netip.AddrPort
	Interface udp.Interface // for multicast
}

// resolve may block.
func resolve(ctx context.Context, lookup Lookup, c *params.Channel) (*Route, error) {
	r := &Route{Params: c}
	var err error
	if !c.Endpoint.IsZero() {
		r.Endpoint, err = lookup(ctx, "endpoint", c.Endpoint)
	}
	if err == nil && !c.Control.IsZero() {
		r.Control, err = lookup(ctx, "control", c.Control)
	}
	if err == nil {
		err = r.findInterface(ctx, lookup)
	}
	if err == nil && r.Multicast() {
		if group := r.Endpoint.Addr().AsSlice(); group[len(group)-1]%2 == 0 {
			err = fmt.Errorf("the last byte of the multicast data address %s must be odd", r.Endpoint.Addr())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w: channel=%s", err, c.Text)
	}
	return r, nil
}

func (r *Route) findInterface(ctx context.Context, lookup Lookup) (err error) {
	spec := r.Params.Interface
	addr := udp.Wildcard(cmp.Or(r.Endpoint.Addr(), r.Control.Addr(), netip.IPv4Unspecified()))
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
	switch {
	case spec.Name != "":
		r.Interface, err = udp.InterfaceNamed(spec.Name, addr)
	case r.Multicast() || !addr.IsUnspecified() && bits < addr.BitLen():
		r.Interface, err = udp.InterfaceIn(netip.PrefixFrom(addr, bits), r.Multicast())
	}
	r.Local = netip.AddrPortFrom(cmp.Or(r.Interface.Addr, addr), spec.Port)
	return err
}

// Multicast reports whether the endpoint is a group.
func (r *Route) Multicast() bool { return r.Endpoint.Addr().IsMulticast() }

// Form returns the channel's canonical form, which is equal for channels that
// share a socket. It is empty for one that is shared only through its tag,
// because it has no address or asks for any port.
func (r *Route) Form() string { return r.form(r.Params.Endpoint, r.Params.Control) }

func (r *Route) form(endpoint, control fmt.Stringer) string {
	hasEndpoint, hasControl := r.Endpoint.IsValid(), r.Control.IsValid()
	switch {
	case r.Multicast():
		return "UDP-" + r.Local.String() + "-" + r.Endpoint.String()
	case !hasEndpoint && !hasControl, hasEndpoint && r.Endpoint.Port() == 0, hasControl && r.Control.Port() == 0:
		return ""
	case !hasControl:
		return "UDP-" + r.Local.String() + "-" + endpoint.String()
	case !hasEndpoint:
		return "UDP-" + control.String() + "-"
	}
	return "UDP-" + control.String() + "-" + endpoint.String()
}

// SpyScopes returns the scopes in which a spy and a publication on this channel
// meet: as typed, as resolved, and by tag. There is always at least one.
func (r *Route) SpyScopes() []string {
	var scopes []string
	if form := r.Form(); form != "" {
		scopes = append(scopes, form)
		if resolved := r.form(r.Endpoint, r.Control); resolved != form {
			scopes = append(scopes, resolved)
		}
	}
	if tag := r.Params.Tags.Channel; tag != uri.NoTag {
		scopes = append(scopes, "tag "+strconv.FormatInt(tag, 10))
	}
	if scopes == nil {
		scopes = []string{"unmatched " + strconv.Quote(r.Params.Text)}
	}
	return scopes
}

// TypedAs reports whether c spells its addresses as this channel does.
func (r *Route) TypedAs(c *params.Channel) bool {
	return r.Params.Endpoint == c.Endpoint && r.Params.Control == c.Control && r.Params.Interface == c.Interface
}

// SameAddresses reports whether two channels are typed or resolved alike.
func (r *Route) SameAddresses(other *Route) bool {
	return r.TypedAs(other.Params) || r.Endpoint == other.Endpoint && r.Control == other.Control && r.Local == other.Local
}

// Addressless reports whether the channel names no endpoint or control address.
func (r *Route) Addressless() bool {
	none := func(a netip.AddrPort) bool { return !a.IsValid() || a.Addr().IsUnspecified() && a.Port() == 0 }
	return none(r.Endpoint) && none(r.Control)
}
