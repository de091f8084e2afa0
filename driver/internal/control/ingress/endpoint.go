package ingress

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/aeron/aeron/driver/internal/control/endpoints"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/route"
	"github.com/aeron/aeron/driver/internal/control/sockets"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
	"github.com/aeron/aeron/driver/internal/roster"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/wire"
)

// endpoint is the sockets that some subscriptions share: one, or for a
// multi-destination subscription one for each destination.
type endpoint struct {
	endpoints.Endpoint
	registry      *Registry
	params        *params.Subscription // of the subscription that opened it
	users         int
	subscriptions roster.Groups[filter, *subs.Subscription]
	transports    []*transport
	sessions      map[int32]int // images, by stream id
}

type transport struct {
	id      int64
	route   *route.Route
	socket  *sockets.Socket
	name    route.Refresher
	closing bool
}

func (r *Registry) open(t *task.Task, order *sockets.Order, sub *subs.Subscription, way *route.Route) (*endpoint, error) {
	a := sub.Params
	err := a.CheckReceiveBuffer(a.RcvBuf)
	var socket *sockets.Socket
	if err == nil && a.Mode != params.ModeManual {
		socket, err = r.awaitSocket(t, order, a, way)
	}
	if err != nil {
		return nil, err
	}
	e := &endpoint{Endpoint: endpoints.Endpoint{Route: way}, registry: r, params: a, sessions: make(map[int32]int)}
	if err := e.Open(r.Env, false, sub.ID, socket); err != nil {
		return nil, err
	}
	r.endpoints.Add(e, "receive")
	open := receiver.OpenEndpoint{ID: e.ID, ChannelStamp: a.ReceiveStamp, MediaStamp: a.MediaStamp}
	if a.GroupTag != nil {
		open.GroupTag = wire.GroupTag{Value: *a.GroupTag, Set: true}
	}
	r.Send(open)
	if socket != nil {
		e.addTransport(way, socket)
	}
	return e, nil
}

// awaitSocket opens a socket at way's address, with the buffers of a.
func (r *Registry) awaitSocket(t *task.Task, order *sockets.Order, a *params.Subscription, way *route.Route) (*sockets.Socket, error) {
	return order.Await(t, r.Opener, &r.Ports, udp.Options{
		Bind:      cmp.Or(way.Endpoint, netip.AddrPortFrom(way.Local.Addr(), 0)),
		Interface: way.Interface, TTL: way.Params.TTL,
		SendBuffer: a.SndBuf, ReceiveBuffer: a.RcvBuf, Timestamps: a.MediaStamp.On(),
	}, way.Params.Text)
}

func (e *endpoint) addTransport(way *route.Route, socket *sockets.Socket) {
	r := e.registry
	r.lastTransportID++
	e.transports = append(e.transports, &transport{id: r.lastTransportID, route: way, socket: socket})
	add := receiver.AddTransport{Endpoint: e.ID, ID: r.lastTransportID, Socket: socket.Socket}
	if way.Multicast() {
		add.Group, add.TTL = way.Endpoint, int32(way.Params.TTL)
	} else {
		add.Control, add.Response = way.Control, way.Params.Mode == params.ModeResponse
	}
	r.Send(add)
}

// transport returns the first transport that matches and is not closing, or nil.
func (e *endpoint) transport(match func(*transport) bool) *transport {
	if i := slices.IndexFunc(e.transports, func(t *transport) bool { return !t.closing && match(t) }); i >= 0 {
		return e.transports[i]
	}
	return nil
}

func (t *transport) beginClosing() {
	if !t.closing {
		t.closing = true
		t.socket.Closing()
	}
}

func (e *endpoint) transportClosed(id int64) {
	i := slices.IndexFunc(e.transports, func(t *transport) bool { return t.id == id })
	e.transports[i].socket.Closed()
	e.transports = slices.Delete(e.transports, i, i+1)
}

// release closes the endpoint with its last subscription, so that the port is
// free at once.
func (e *endpoint) release() {
	if e.users--; e.users > 0 {
		return
	}
	e.registry.endpoints.Retire(e)
	for _, t := range e.transports {
		t.beginClosing()
	}
	e.registry.Send(receiver.CloseEndpoint{ID: e.ID})
}

func (e *endpoint) closed() {
	for _, t := range e.transports {
		t.socket.Closed()
	}
	e.registry.endpoints.Remove(e.registry.Env, e)
}

// refresh looks up again the name of a transport's control address.
func (e *endpoint) refresh(transportID int64) {
	t := e.transport(func(t *transport) bool { return t.id == transportID })
	if t == nil {
		return
	}
	t.name.Refresh(e.registry.Resolver, "control", t.route.Params.Control, func(addr netip.AddrPort) {
		if addr.IsValid() {
			e.registry.Send(receiver.Redirect{Endpoint: e.ID, Transport: t.id, Control: addr})
		}
	})
}

// Destinations is the sockets of a multi-destination subscription's endpoint.
type Destinations struct{ s *subscription }

// Destinations returns the sockets that a subscription listens on.
func (r *Registry) Destinations(sub *subs.Subscription) (Destinations, error) {
	s, ok := sub.Transport.(*subscription)
	if !ok || s.endpoint.params.Mode != params.ModeManual {
		return Destinations{}, command.Errorf(command.CodeInvalidChannel,
			"channel does not allow manual control: destinations need a UDP channel with control-mode=manual: channel=%s", sub.Params.Text)
	}
	return Destinations{s}, nil
}

// Add is the step that opens a socket for a destination.
func (l Destinations) Add(t *task.Task, lookup *route.Order, order *sockets.Order, c *params.Channel) error {
	e := l.s.endpoint
	way, err := lookup.Await(t, e.registry.Resolver, c)
	if err != nil {
		return err
	}
	socket, err := e.registry.awaitSocket(t, order, e.params, way)
	if err != nil {
		return err
	}
	if err := socket.Publish(false, l.s.ID, e.Status.ID()); err != nil {
		return err
	}
	e.addTransport(way, socket)
	return nil
}

// Remove is the step that closes the socket with c's addresses, if there is one.
func (l Destinations) Remove(t *task.Task, lookup *route.Order, c *params.Channel) error {
	e := l.s.endpoint
	// A name that no longer resolves must still be removable.
	found := e.transport(func(t *transport) bool { return t.route.TypedAs(c) })
	if found == nil {
		way, err := lookup.Await(t, e.registry.Resolver, c)
		if err != nil {
			return err
		}
		found = e.transport(func(t *transport) bool { return t.route.SameAddresses(way) || t.socket.LocalAddr() == way.Endpoint })
	}
	if found != nil {
		found.beginClosing()
		e.registry.Send(receiver.RemoveTransport{Endpoint: e.ID, ID: found.id})
	}
	return nil
}
