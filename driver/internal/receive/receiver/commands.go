package receiver

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/receive/netimage"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

func (c OpenEndpoint) apply(r *Receiver) {
	e := &endpoint{
		receiver: r, config: c,
		identity:  netimage.Identity{ReceiverID: wire.ExactReceiverID(r.config.Rand.Uint64()), GroupTag: c.GroupTag},
		interests: map[Interest]int{}, streams: map[int32]*stream{},
		current: map[wire.Stream]*image{}, retired: map[wire.Stream]*image{},
		holds: map[wire.Stream]hold{}, pending: map[wire.Stream]ImageWanted{},
	}
	e.timer.Item = e
	r.endpoints[c.ID] = e
}

func (c CloseEndpoint) apply(r *Receiver) {
	e := r.endpoints[c.ID]
	if e == nil {
		return
	}
	e.eachImage(func(m *image) {
		m.Deactivate(r.now.Mono)
		m.Settle(r.now)
		r.release(m)
	})
	for _, t := range e.transports {
		r.closeSocket(t.port.Socket)
	}
	r.wanted -= len(e.pending)
	r.timers.Cancel(&e.timer)
	delete(r.endpoints, c.ID)
	r.config.Emit(EndpointClosed(c))
}

func (e *endpoint) eachImage(f func(*image)) {
	for _, id := range slices.Sorted(maps.Keys(e.streams)) {
		for m := range e.streams[id].images.Backward() {
			f(m)
		}
	}
}

func (r *Receiver) closeSocket(s udp.Socket) {
	r.outbox.Flush(r.now.Mono)
	if err := s.Close(); err != nil {
		r.config.Error(err)
	}
}

func (c AddTransport) apply(r *Receiver) {
	e := r.endpoints[c.Endpoint]
	if e == nil {
		r.closeSocket(c.Socket)
		return
	}
	t := &transport{
		endpoint: e, id: c.ID, ttl: c.TTL, control: c.Control, response: c.Response, heardAt: r.now.Mono,
		port: udp.Port{Socket: c.Socket, ShortSends: r.config.System[counters.ShortSends], Report: r.config.Error},
	}
	if c.Group.IsValid() {
		t.group = udp.ControlGroup(c.Group)
	}
	if err := c.Socket.Watch(r.config.Poller, t); err != nil {
		r.config.Error(fmt.Errorf("listening on %s: %w", c.Socket.LocalAddr(), err))
	}
	e.transports = append(e.transports, t)
	e.eachImage(func(m *image) { m.Await(t, r.now.Mono) })
	e.contactSoon()
}

func (c RemoveTransport) apply(r *Receiver) {
	e := r.endpoints[c.Endpoint]
	if e == nil || e.transport(c.ID) == nil {
		return
	}
	t := e.transport(c.ID)
	e.transports = slices.DeleteFunc(e.transports, func(other *transport) bool { return other == t })
	e.eachImage(func(m *image) {
		m.Forget(t, r.now.Mono)
		r.touch(m)
	})
	r.closeSocket(t.port.Socket)
	r.config.Emit(TransportClosed(c))
}

func (c Redirect) apply(r *Receiver) {
	if e := r.endpoints[c.Endpoint]; e != nil {
		if t := e.transport(c.Transport); t != nil && t.control != c.Control {
			t.control = c.Control
			r.config.System[counters.ResolutionChanges].Add(1)
			e.contactSoon()
		}
	}
}

func (i Interest) key() Interest {
	if !i.OneSession {
		i.SessionID = 0
	}
	return i
}

func (c Subscribe) apply(r *Receiver) {
	e := r.endpoints[c.Endpoint]
	if e == nil {
		return
	}
	if len(e.interests) == 0 {
		e.contactSoon()
	}
	e.interests[Interest(c).key()]++
	e.stream(c.StreamID).interests++
	if c.OneSession {
		RequestSetup{Endpoint: c.Endpoint, Stream: wire.Stream{SessionID: c.SessionID, StreamID: c.StreamID}}.apply(r)
	}
}

func (c Unsubscribe) apply(r *Receiver) {
	e, key := r.endpoints[c.Endpoint], Interest(c).key()
	if e == nil || e.interests[key] == 0 {
		return
	}
	if e.interests[key]--; e.interests[key] == 0 {
		delete(e.interests, key)
	}
	s := e.stream(c.StreamID)
	if s.interests--; s.interests == 0 {
		clear(s.barred)
		s.barOrder = nil
	}
	for m := range s.images.All() {
		if !e.wants(m.stream) {
			m.Abandon(r.now.Mono)
			if c.OneSession { // a subscription for each connection, which may come and go quickly
				m.Hasten(r.now.Mono)
			}
			e.retire(m)
			r.touch(m)
		}
	}
	e.forgetIfUnused(c.StreamID)
}

func (c RequestSetup) apply(r *Receiver) {
	if e := r.endpoints[c.Endpoint]; e != nil {
		for _, t := range e.transports {
			if t.control.IsValid() {
				t.askSetup(c.Stream, t.control)
			}
		}
	}
}

func (c AddImage) apply(r *Receiver) {
	var (
		request ImageWanted
		asked   bool
	)
	e := r.endpoints[c.Endpoint]
	if e != nil {
		request, asked = e.answered(c.Setup.Stream)
	}
	if !asked || !e.wants(c.Setup.Stream) {
		r.config.Emit(ImageEnded{ID: c.ID})
		return
	}
	m := &image{
		Image: netimage.New(c.Config, e.identity, &r.env, r.now.Mono),
		id:    c.ID, stream: c.Setup.Stream, rejoin: c.Rejoin, endpoint: e,
	}
	m.alarm.Item = m
	if t := e.transport(request.Transport); t != nil {
		m.Heard(t, request.Source, r.now.Mono)
	}
	r.images[c.ID] = m
	e.adopt(m)
	r.touch(m)
}

func (c RefuseImage) apply(r *Receiver) {
	if e := r.endpoints[c.Endpoint]; e != nil {
		request, asked := e.answered(c.Stream)
		if t := e.transport(request.Transport); asked && t != nil && c.Reason != "" {
			t.sendRefusal(c.Stream, request.Source, c.Reason)
		}
		e.hold(c.Stream, true)
	}
}

func (c Reject) apply(r *Receiver) {
	r.change(c.ID, func(m *image) { m.Reject(c.Reason, r.now.Mono) })
}

func (c SetResponse) apply(r *Receiver) {
	r.change(c.ID, func(m *image) { m.SetResponse(c.SessionID, r.now.Mono) })
}

func (c ClearResponse) apply(r *Receiver) { r.change(c.ID, (*image).ClearResponse) }

func (c SubscribersChanged) apply(r *Receiver) { r.change(c.ID, func(*image) {}) }

func (r *Receiver) change(id int64, f func(*image)) {
	if m := r.images[id]; m != nil {
		f(m)
		r.touch(m)
	}
}
