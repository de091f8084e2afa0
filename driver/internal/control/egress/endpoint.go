package egress

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/aeron/aeron/driver/internal/control/endpoints"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/pubs"
	"github.com/aeron/aeron/driver/internal/control/route"
	"github.com/aeron/aeron/driver/internal/control/sockets"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/roster"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// endpoint is a socket that publications send from.
type endpoint struct {
	endpoints.Endpoint
	registry     *Registry
	socket       *sockets.Socket
	mode         sender.Mode
	users        int // publications, and tasks that may become one
	publications roster.Set[*publication]
	destinations []*destination
	name         route.Refresher
}

var modes = map[params.Mode]sender.Mode{
	params.ModeNone: sender.Fixed, params.ModeManual: sender.Manual,
	params.ModeDynamic: sender.Dynamic, params.ModeResponse: sender.Response,
}

// group reports whether the endpoint may have several receivers.
func (e *endpoint) group() bool { return e.Route.Multicast() || e.Route.Params.MultiDestination() }

// acquire finds or opens the endpoint of a request, and counts a user of it.
func (r *Registry) acquire(t *task.Task, order *sockets.Order, q *pubs.Request, way *route.Route) (*endpoint, error) {
	e, err := r.endpoints.Find(way)
	if err == nil && e != nil {
		err = e.admits(q.Params)
	} else if err == nil {
		e, err = r.open(t, order, q, way)
	}
	if err != nil {
		return nil, err
	}
	e.users++
	return e, nil
}

func (e *endpoint) admits(a *params.Publication) error {
	own := e.Route.Params
	if a.SendStamp != own.SendStamp {
		return e.Clash("publication", "channel-snd-ts-offset", &a.Channel)
	}
	return cmp.Or(a.CheckSendBuffer(own.SndBuf), e.CheckBuffers("publication", &a.Channel))
}

func (r *Registry) open(t *task.Task, order *sockets.Order, q *pubs.Request, way *route.Route) (*endpoint, error) {
	a := q.Params
	if !way.Endpoint.IsValid() && !way.Control.IsValid() && a.Mode != params.ModeManual {
		return nil, fmt.Errorf("a publication that shares no endpoint needs endpoint, control or control-mode=manual: channel=%s", a.Text)
	}
	if err := a.CheckSendBuffer(a.SndBuf); err != nil {
		return nil, err
	}
	options := udp.Options{Bind: way.Local, Interface: way.Interface, TTL: a.TTL, SendBuffer: a.SndBuf, ReceiveBuffer: a.RcvBuf}
	ports := new(sockets.Range) // the driver's range is for control addresses only
	if way.Multicast() {
		options.Bind = udp.ControlGroup(way.Endpoint)
	} else if way.Control.IsValid() {
		options.Bind, ports = way.Control, &r.Ports
	}
	if modes[a.Mode] == sender.Fixed {
		options.Peer = way.Endpoint
	}
	socket, err := order.Await(t, r.Opener, ports, options, a.Text)
	if err != nil {
		return nil, err
	}
	e := &endpoint{Endpoint: endpoints.Endpoint{Route: way}, registry: r, socket: socket, mode: modes[a.Mode]}
	var count counters.Counter
	if a.MultiDestination() {
		count = e.Counters.Add(r.Env, counters.ChannelSpec(counters.TypeDestinations, q.ID, a.Text))
	}
	if err := e.Open(r.Env, true, q.ID, socket); err != nil {
		return nil, err
	}
	r.endpoints.Add(e, "send")
	r.Send(sender.OpenEndpoint{ID: e.ID, Socket: socket.Socket, Mode: e.mode, Remote: way.Endpoint, Destinations: count})
	return e, nil
}

func (e *endpoint) release() {
	if e.users--; e.users == 0 {
		e.registry.endpoints.Retire(e)
		e.socket.Closing()
		e.registry.Send(sender.CloseEndpoint{ID: e.ID})
	}
}

func (e *endpoint) closed() {
	e.socket.Closed()
	e.registry.endpoints.Remove(e.registry.Env, e)
}

// refresh looks up again the name of the endpoint, or of one destination.
func (e *endpoint) refresh(destinationID int64) {
	r, way, name := e.registry, e.Route, &e.name
	if e.mode != sender.Fixed {
		d := e.destination(func(d *destination) bool { return d.id == destinationID })
		if d == nil {
			return
		}
		way, name = d.route, &d.name
	}
	name.Refresh(r.Resolver, "endpoint", way.Params.Endpoint, func(addr netip.AddrPort) {
		if addr.IsValid() {
			r.Send(sender.Redirect{Endpoint: e.ID, Destination: destinationID, Addr: addr})
		}
		for p := range e.publications.All() {
			if !addr.IsValid() && !p.Log.Connected() {
				p.Log.SetReason(logbuf.ReasonUnresolved)
			} else if p.Log.Reason() == logbuf.ReasonUnresolved {
				p.Log.SetReason(logbuf.ReasonSetupUnanswered)
			}
		}
	})
}
