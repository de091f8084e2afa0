package sender

import (
	"fmt"
	"slices"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/send/netpub"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

func (c OpenEndpoint) apply(s *Sender) {
	e := &endpoint{
		sender: s, id: c.ID, mode: c.Mode, count: c.Destinations, publications: map[wire.Stream]*publication{},
		port: udp.Port{Socket: c.Socket, ShortSends: s.config.System[counters.ShortSends], Report: s.config.Error},
	}
	e.secure = udp.SecureOf(c.Socket)
	if c.Mode == Fixed {
		e.destinations = []destination{{addr: c.Remote, heardAt: s.now}}
	}
	if err := c.Socket.Watch(s.config.Poller, e); err != nil {
		s.config.Error(fmt.Errorf("listening on %s: %w", c.Socket.LocalAddr(), err))
	}
	s.endpoints[c.ID] = e
	s.checkAt = min(s.checkAt, s.now.Add(s.checkInterval()))
}

func (c CloseEndpoint) apply(s *Sender) {
	e := s.endpoints[c.ID]
	if e == nil {
		return
	}
	delete(s.endpoints, c.ID)
	s.outbox.Flush(s.now)
	if err := e.port.Close(); err != nil {
		s.config.Error(err)
	}
	s.config.Emit(EndpointClosed(c))
}

func (c AddDestination) apply(s *Sender) {
	if e := s.endpoints[c.Endpoint]; e != nil {
		e.setDestinations(append(e.destinations, destination{id: c.ID, addr: c.Addr, heardAt: s.now}))
	}
}

func (c RemoveDestination) apply(s *Sender) {
	e := s.endpoints[c.Endpoint]
	if e == nil {
		return
	}
	e.setDestinations(slices.DeleteFunc(e.destinations, func(d destination) bool {
		if d.id == c.ID && d.known {
			for _, p := range e.publications {
				p.OnDestinationRemoved(d.receiverID)
			}
		}
		return d.id == c.ID
	}))
}

func (c Redirect) apply(s *Sender) {
	e := s.endpoints[c.Endpoint]
	if e == nil {
		return
	}
	for i := range e.destinations {
		if d := &e.destinations[i]; (e.mode == Fixed || d.id == c.Destination) && d.addr != c.Addr {
			d.addr, d.known = c.Addr, false
			s.config.System[counters.ResolutionChanges].Add(1)
		}
	}
}

func (c AddPublication) apply(s *Sender) {
	e := s.endpoints[c.Endpoint]
	if e == nil {
		return
	}
	p := &publication{id: c.ID, route: route{endpoint: e, stream: c.Stream, peers: peerNames{show: c.ShowPeers}}}
	pace := s.pacer.NewStream(func() { s.resume(p) })
	p.Publication, p.alarm.Item = netpub.New(c.Config, &s.env, &p.route, pace, s.now), p
	s.publications[c.ID], e.publications[c.Stream] = p, p
	s.rouse(p)
	s.maintain(p)
}

func (c Drain) apply(s *Sender) {
	s.change(c.ID, func(p *publication) { p.Drain(s.now) })
}

func (c Revoke) apply(s *Sender) {
	s.change(c.ID, func(p *publication) { p.Revoke(s.now) })
}

func (c SetSpies) apply(s *Sender) {
	s.change(c.ID, func(p *publication) { p.SetSpies(c.Positions, s.now) })
}

func (s *Sender) change(id int64, f func(*publication)) {
	if p := s.publications[id]; p != nil {
		f(p)
		s.rouse(p)
		s.transmit(p)
		s.maintain(p)
	}
}
