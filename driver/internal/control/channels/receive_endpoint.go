package channels

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
	"github.com/aeron/aeron/internal/wire"
)

// receiveEndpoint is the sockets that some subscriptions share: one socket, or for
// a multi-destination subscription one for each destination. Its users are those
// subscriptions.
type receiveEndpoint struct {
	endpoint
	params        *params.Subscription // of the subscription that opened it
	subscriptions orderedset.Groups[streams.Filter, *streams.Subscription]
	transports    []*transport
	sessions      map[int32]int // the number of images, by stream id
}

// transport is one socket of a receive endpoint.
type transport struct {
	id      int64
	route   *route
	socket  *socket
	name    nameRefresher
	closing bool
}

func (r *Registry) openReceiveEndpoint(t *task.Task, pending *pendingSocket, sub *streams.Subscription, way *route) (*receiveEndpoint, error) {
	a := sub.Params
	err := a.CheckReceiveBuffer(a.RcvBuf)
	var socket *socket
	if err == nil && a.Mode != params.ModeManual {
		socket, err = r.awaitReceiveSocket(t, pending, a, way)
	}
	if err != nil {
		return nil, err
	}
	e := &receiveEndpoint{endpoint: r.newEndpoint(way), params: a, sessions: make(map[int32]int)}
	if err := e.publish(false, sub.ID, socket); err != nil {
		return nil, err
	}
	r.receiveEndpoints.add(e, "receive")
	open := receiver.OpenEndpoint{ID: e.id, ChannelStamp: a.ReceiveStamp, MediaStamp: a.MediaStamp}
	if a.GroupTag != nil {
		open.GroupTag = wire.GroupTag{Value: *a.GroupTag, Set: true}
	}
	r.cfg.ToReceiver(open)
	if socket != nil {
		e.addTransport(way, socket)
	}
	return e, nil
}

// awaitReceiveSocket opens a socket at way's address, with the buffers that a asks for.
func (r *Registry) awaitReceiveSocket(t *task.Task, pending *pendingSocket, a *params.Subscription, way *route) (*socket, error) {
	options := way.socketOptions(cmp.Or(way.endpoint, netip.AddrPortFrom(way.local.Addr(), 0)), !way.control.IsValid())
	options.SendBuffer, options.ReceiveBuffer, options.Timestamps, options.Plain = a.SndBuf, a.RcvBuf, a.MediaStamp.On(), !a.Secure
	return r.sockets.await(t, pending, &r.receivePorts, options, way.params.Text)
}

func (e *receiveEndpoint) addTransport(way *route, socket *socket) {
	r := e.registry
	r.lastTransportID++
	e.transports = append(e.transports, &transport{id: r.lastTransportID, route: way, socket: socket})
	add := receiver.AddTransport{Endpoint: e.id, ID: r.lastTransportID, Socket: socket.Socket}
	if way.multicast() {
		add.Group, add.TTL = way.endpoint, int32(way.params.TTL)
	} else {
		add.Control, add.Response = way.control, way.params.Mode == params.ModeResponse
	}
	r.cfg.ToReceiver(add)
}

// findTransport returns the first transport that matches and is not closing, or nil.
func (e *receiveEndpoint) findTransport(match func(*transport) bool) *transport {
	if i := slices.IndexFunc(e.transports, func(t *transport) bool { return !t.closing && match(t) }); i >= 0 {
		return e.transports[i]
	}
	return nil
}

func (t *transport) markClosing() {
	if !t.closing {
		t.closing = true
		t.socket.markClosing()
	}
}

func (e *receiveEndpoint) transportClosed(id int64) {
	i := slices.IndexFunc(e.transports, func(t *transport) bool { return t.id == id })
	e.transports[i].socket.markClosed()
	e.transports = slices.Delete(e.transports, i, i+1)
}

// release removes a user. The endpoint closes with its last subscription, without
// waiting for its images, so that the port is free at once.
func (e *receiveEndpoint) release() {
	if e.users--; e.users > 0 {
		return
	}
	e.registry.receiveEndpoints.retire(e)
	for _, t := range e.transports {
		t.markClosing()
	}
	e.registry.cfg.ToReceiver(receiver.CloseEndpoint{ID: e.id})
}

func (e *receiveEndpoint) closed() {
	for _, t := range e.transports {
		t.socket.markClosed()
	}
	e.registry.receiveEndpoints.remove(e)
}

// resolveAgain looks up the name of a transport's control address, whose sender
// has fallen silent.
func (e *receiveEndpoint) resolveAgain(transportID int64) {
	t := e.findTransport(func(t *transport) bool { return t.id == transportID })
	if t == nil {
		return
	}
	t.name.refresh(e.registry, "control", t.route.params.Control, func(addr netip.AddrPort) {
		if addr.IsValid() {
			e.registry.cfg.ToReceiver(receiver.Redirect{Endpoint: e.id, Transport: t.id, Control: addr})
		}
	})
}
