package channels

import (
	"fmt"
	"net/netip"
	"strconv"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/uri"
)

// endpoint is what send and receive endpoints have in common. Both embed it.
type endpoint struct {
	registry *Registry
	id       int64  // identifies it to the sender or the receiver
	scope    string // identifies it to package streams
	route    *route // of the channel that opened it
	users    int    // it closes when the last has gone

	counters *resource.CounterGroup // includes status
	status   counters.Counter
	bound    netip.AddrPort
}

func (r *Registry) newEndpoint(way *route) endpoint {
	return endpoint{registry: r, route: way, counters: r.cfg.Counters.NewGroup()}
}

func (e *endpoint) base() *endpoint { return e }

// publish makes the endpoint's status counter, and publishes its socket, if it has
// one. After a failure the endpoint holds no counter.
func (e *endpoint) publish(sending bool, registrationID int64, s *socket) error {
	typeID := counters.TypeReceiveChannel
	if sending {
		typeID = counters.TypeSendChannel
	}
	spec := counters.ChannelSpec(typeID, registrationID, e.route.params.Text)
	if s != nil {
		e.bound = s.LocalAddr()
		spec.Label += " " + e.bound.String()
	}
	e.status = e.counters.AddAt(spec, counters.StatusActive)
	if err := e.counters.Check(); err != nil || s == nil {
		return err
	}
	err := s.publish(sending, registrationID, e.status.ID())
	if err != nil {
		e.counters.Free()
	}
	return err
}

// conflict returns the error for a channel whose option differs from that of an
// existing user of the endpoint: a "publication" or a "subscription".
func conflict(user, option string, existing, c *params.Channel) error {
	return fmt.Errorf("option conflicts with existing %s: %s existingChannel=%s channel=%s", user, option, existing.Text, c.Text)
}

// checkBuffers compares the socket buffers that c states with the endpoint's.
func (e *endpoint) checkBuffers(user string, c *params.Channel) error {
	switch own := e.route.params; {
	case c.HasSndBuf && c.SndBuf != own.SndBuf:
		return conflict(user, "so-sndbuf="+strconv.Itoa(c.SndBuf), own, c)
	case c.HasRcvBuf && c.RcvBuf != own.RcvBuf:
		return conflict(user, "so-rcvbuf="+strconv.Itoa(c.RcvBuf), own, c)
	}
	return nil
}

// checkSecurity refuses a channel that would share the endpoint although only one of them is encrypted.
func (e *endpoint) checkSecurity(user string, c *params.Channel) error {
	if own := e.route.params; c.Secure != own.Secure {
		return conflict(user, "ats="+strconv.FormatBool(c.Secure), own, c)
	}
	return nil
}

// checkDestination refuses a destination whose ats differs from the endpoint's. One without ats follows the endpoint.
func (e *endpoint) checkDestination(user string, c *params.Channel) error {
	if !c.HasSecure {
		return nil
	}
	return e.checkSecurity(user, c)
}

// checkTagged checks a channel that has the endpoint's tag. Where the endpoint
// asked for port 0, the channel may give the port that was bound.
func (e *endpoint) checkTagged(r *route) error {
	own, actual := e.route.params, *e.route
	for _, addr := range []*netip.AddrPort{&actual.endpoint, &actual.control} {
		if addr.IsValid() && addr.Port() == 0 {
			*addr = netip.AddrPortFrom(addr.Addr(), e.bound.Port())
		}
	}
	var mismatch string
	switch {
	case r.params.Mode != params.ModeNone && r.params.Mode != own.Mode:
		mismatch = "control-mode"
	case !r.addressless() && !e.route.sameAddresses(r) && !actual.sameAddresses(r):
		mismatch = "endpoint or control"
	default:
		return nil
	}
	return fmt.Errorf("matching tag %d has mismatched %s: %s <> %s", own.Tags.Channel, mismatch, r.params.Text, own.Text)
}

// endpointTable holds the send endpoints or the receive endpoints. The zero value
// is ready to use.
type endpointTable[E interface {
	comparable
	base() *endpoint
}] struct {
	lastID  int64
	byID    map[int64]E
	byScope map[string]E
	byTag   map[int64]E
	byForm  orderedset.Groups[string, E]
}

// find returns the endpoint that a channel shares, or nil.
func (t *endpointTable[E]) find(r *route) (none E, _ error) {
	tag := r.params.Tags.Channel
	if e, ok := t.byTag[tag]; ok {
		return e, e.base().checkTagged(r)
	}
	for _, e := range t.byForm.Of(r.canonicalForm()) {
		if tag == uri.NoTag || e.base().route.params.Tags.Channel == uri.NoTag {
			return e, nil
		}
	}
	return none, nil
}

// add gives e its id and scope, and lets channels share it.
func (t *endpointTable[E]) add(e E, side string) {
	if t.byID == nil {
		t.byID, t.byScope, t.byTag = make(map[int64]E), make(map[string]E), make(map[int64]E)
	}
	b := e.base()
	t.lastID++
	b.id, b.scope = t.lastID, side+" "+strconv.FormatInt(t.lastID, 10)
	t.byID[b.id], t.byScope[b.scope] = e, e
	if tag := b.route.params.Tags.Channel; tag != uri.NoTag {
		t.byTag[tag] = e
	}
	if form := b.route.canonicalForm(); form != "" {
		t.byForm.Add(form, e)
	}
}

// retire stops channels from sharing an endpoint that is closing.
func (t *endpointTable[E]) retire(e E) {
	b := e.base()
	b.status.Set(counters.StatusClosing)
	delete(t.byTag, b.route.params.Tags.Channel)
	t.byForm.Remove(b.route.canonicalForm(), e)
}

// remove forgets a retired endpoint that has closed, and frees its counters.
func (t *endpointTable[E]) remove(e E) {
	b := e.base()
	delete(t.byID, b.id)
	delete(t.byScope, b.scope)
	b.counters.Free()
}
