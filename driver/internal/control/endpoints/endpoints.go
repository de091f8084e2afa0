// Package endpoints decides which channels share an endpoint, for the sending
// and the receiving side alike.
package endpoints

import (
	"fmt"
	"net/netip"
	"strconv"

	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/route"
	"github.com/aeron/aeron/driver/internal/control/sockets"
	"github.com/aeron/aeron/driver/internal/roster"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/uri"
)

// Endpoint is what both kinds of endpoint have. They embed it.
type Endpoint struct {
	ID    int64        // by which the agent knows it
	Scope string       // stands for it among streams and sessions
	Route *route.Route // of the channel that opened it

	Counters core.Counters // holds Status
	Status   counters.Counter
	bound    netip.AddrPort
}

func (e *Endpoint) base() *Endpoint { return e }

// Open makes the endpoint's status counter, and publishes its socket, if it has
// one. After a failure the endpoint holds no counter.
func (e *Endpoint) Open(env *core.Env, sender bool, registrationID int64, socket *sockets.Socket) error {
	typeID := counters.TypeReceiveChannel
	if sender {
		typeID = counters.TypeSendChannel
	}
	spec := counters.ChannelSpec(typeID, registrationID, e.Route.Params.Text)
	if socket != nil {
		e.bound = socket.LocalAddr()
		spec.Label += " " + e.bound.String()
	}
	e.Status = e.Counters.AddAt(env, spec, counters.StatusActive)
	if err := e.Counters.Check(env); err != nil || socket == nil {
		return err
	}
	err := socket.Publish(sender, registrationID, e.Status.ID())
	if err != nil {
		e.Counters.Free(env)
	}
	return err
}

// Clash returns the error for a channel that differs from the endpoint's in an
// option that all its users must share.
func (e *Endpoint) Clash(user, option string, c *params.Channel) error {
	return Clash(user, option, e.Route.Params, c)
}

// Clash returns the error for a channel whose option conflicts with that of an
// existing user: a "publication" or a "subscription".
func Clash(user, option string, existing, c *params.Channel) error {
	return fmt.Errorf("option conflicts with existing %s: %s existingChannel=%s channel=%s", user, option, existing.Text, c.Text)
}

// CheckBuffers compares the socket buffers that c states with the endpoint's.
func (e *Endpoint) CheckBuffers(user string, c *params.Channel) error {
	switch own := e.Route.Params; {
	case c.HasSndBuf && c.SndBuf != own.SndBuf:
		return e.Clash(user, "so-sndbuf="+strconv.Itoa(c.SndBuf), c)
	case c.HasRcvBuf && c.RcvBuf != own.RcvBuf:
		return e.Clash(user, "so-rcvbuf="+strconv.Itoa(c.RcvBuf), c)
	}
	return nil
}

// answersTo checks a channel that has the endpoint's tag. It may give the port
// that the endpoint got in place of port 0.
func (e *Endpoint) answersTo(r *route.Route) error {
	own, actual := e.Route.Params, *e.Route
	for _, addr := range []*netip.AddrPort{&actual.Endpoint, &actual.Control} {
		if addr.IsValid() && addr.Port() == 0 {
			*addr = netip.AddrPortFrom(addr.Addr(), e.bound.Port())
		}
	}
	var mismatch string
	switch {
	case r.Params.Mode != params.ModeNone && r.Params.Mode != own.Mode:
		mismatch = "control-mode"
	case !r.Addressless() && !e.Route.SameAddresses(r) && !actual.SameAddresses(r):
		mismatch = "endpoint or control"
	default:
		return nil
	}
	return fmt.Errorf("matching tag %d has mismatched %s: %s <> %s", own.Tags.Channel, mismatch, r.Params.Text, own.Text)
}

// Table holds the endpoints of one side. The zero value is ready to use.
type Table[E interface {
	comparable
	base() *Endpoint
}] struct {
	lastID int64
	byID   map[int64]E
	byTag  map[int64]E
	byForm roster.Groups[string, E]
}

// Find returns the endpoint that a channel shares, or the zero E.
func (t *Table[E]) Find(r *route.Route) (none E, _ error) {
	tag := r.Params.Tags.Channel
	if e, ok := t.byTag[tag]; ok {
		return e, e.base().answersTo(r)
	}
	for _, e := range t.byForm.Of(r.Form()) {
		if tag == uri.NoTag || e.base().Route.Params.Tags.Channel == uri.NoTag {
			return e, nil
		}
	}
	return none, nil
}

// ByID returns an endpoint that has not been removed, or the zero E.
func (t *Table[E]) ByID(id int64) E { return t.byID[id] }

// Add gives e its id and scope, and lets channels share it.
func (t *Table[E]) Add(e E, side string) {
	if t.byID == nil {
		t.byID, t.byTag = make(map[int64]E), make(map[int64]E)
	}
	b := e.base()
	t.lastID++
	b.ID, b.Scope = t.lastID, side+" "+strconv.FormatInt(t.lastID, 10)
	t.byID[b.ID] = e
	if tag := b.Route.Params.Tags.Channel; tag != uri.NoTag {
		t.byTag[tag] = e
	}
	if form := b.Route.Form(); form != "" {
		t.byForm.Add(form, e)
	}
}

// Retire stops channels from sharing an endpoint that is closing.
func (t *Table[E]) Retire(e E) {
	b := e.base()
	b.Status.Set(counters.StatusClosing)
	delete(t.byTag, b.Route.Params.Tags.Channel)
	t.byForm.Remove(b.Route.Form(), e)
}

// Remove forgets a retired endpoint that has closed, and frees its counters.
func (t *Table[E]) Remove(env *core.Env, e E) {
	delete(t.byID, e.base().ID)
	e.base().Counters.Free(env)
}
