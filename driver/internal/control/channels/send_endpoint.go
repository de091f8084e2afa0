package channels

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// sendEndpoint is a socket that publications send from. Its users are those
// publications, and the tasks that are adding one.
type sendEndpoint struct {
	endpoint
	socket       *socket
	mode         sender.Mode
	publications orderedset.Set[*streams.Publication]
	destinations []*destination
	name         nameRefresher
}

var senderModes = map[params.Mode]sender.Mode{
	params.ModeNone: sender.Fixed, params.ModeManual: sender.Manual,
	params.ModeDynamic: sender.Dynamic, params.ModeResponse: sender.Response,
}

// group reports whether the endpoint may have several receivers.
func (e *sendEndpoint) group() bool { return e.route.multicast() || e.route.params.MultiDestination() }

// acquireSendEndpoint finds or opens the endpoint of a request, and counts a user of it.
func (r *Registry) acquireSendEndpoint(t *task.Task, pending *pendingSocket, q *streams.Request, way *route) (*sendEndpoint, error) {
	e, err := r.sendEndpoints.find(way)
	if err == nil && e != nil {
		err = e.checkShareable(q.Params)
	} else if err == nil {
		e, err = r.openSendEndpoint(t, pending, q, way)
	}
	if err != nil {
		return nil, err
	}
	e.users++
	return e, nil
}

func (e *sendEndpoint) checkShareable(a *params.Publication) error {
	own := e.route.params
	if a.SendStamp != own.SendStamp {
		return conflict("publication", "channel-snd-ts-offset", own, &a.Channel)
	}
	if e.route.multicast() && !a.Endpoint.IsZero() && a.HostOnly != own.HostOnly {
		return conflict("publication", "ttl", own, &a.Channel)
	}
	return cmp.Or(e.checkSecurity("publication", &a.Channel), a.CheckSendBuffer(own.SndBuf), e.checkBuffers("publication", &a.Channel))
}

func (r *Registry) openSendEndpoint(t *task.Task, pending *pendingSocket, q *streams.Request, way *route) (*sendEndpoint, error) {
	a := q.Params
	if !way.endpoint.IsValid() && !way.control.IsValid() && a.Mode != params.ModeManual {
		return nil, fmt.Errorf("a publication that shares no endpoint needs endpoint, control or control-mode=manual: channel=%s", a.Text)
	}
	if err := a.CheckSendBuffer(a.SndBuf); err != nil {
		return nil, err
	}
	bind, ports := way.local, new(portRange) // the driver's range is for control addresses only
	if way.multicast() {
		bind = udp.ControlGroup(way.endpoint)
	} else if way.control.IsValid() {
		bind, ports = way.control, &r.sendPorts
	}
	options := way.socketOptions(bind, a.Mode == params.ModeDynamic || a.Mode == params.ModeResponse)
	options.SendBuffer, options.ReceiveBuffer, options.Plain = a.SndBuf, a.RcvBuf, !a.Secure
	if senderModes[a.Mode] == sender.Fixed {
		options.Peer = way.endpoint
	}
	socket, err := r.sockets.await(t, pending, ports, options, a.Text)
	if err != nil {
		return nil, err
	}
	e := &sendEndpoint{endpoint: r.newEndpoint(way), socket: socket, mode: senderModes[a.Mode]}
	var count counters.Counter
	if a.MultiDestination() {
		count = e.counters.Add(counters.ChannelSpec(counters.TypeDestinations, q.ID, a.Text))
	}
	if err := e.publish(true, q.ID, socket); err != nil {
		return nil, err
	}
	r.sendEndpoints.add(e, "send")
	r.cfg.ToSender(sender.OpenEndpoint{ID: e.id, Socket: socket.Socket, Mode: e.mode, Remote: way.endpoint, Destinations: count})
	return e, nil
}

// release removes a user, and has the sender close the endpoint after the last.
func (e *sendEndpoint) release() {
	if e.users--; e.users == 0 {
		e.registry.sendEndpoints.retire(e)
		e.socket.markClosing()
		e.registry.cfg.ToSender(sender.CloseEndpoint{ID: e.id})
	}
}

func (e *sendEndpoint) closed() {
	e.socket.markClosed()
	e.registry.sendEndpoints.remove(e)
}

// resolveAgain looks up the name of the endpoint, or of one destination, whose
// receiver has fallen silent.
func (e *sendEndpoint) resolveAgain(destinationID int64) {
	r, way, name := e.registry, e.route, &e.name
	if e.mode != sender.Fixed {
		d := e.findDestination(func(d *destination) bool { return d.id == destinationID })
		if d == nil {
			return
		}
		way, name = d.route, &d.name
	}
	name.refresh(r, "endpoint", way.params.Endpoint, func(addr netip.AddrPort) {
		if addr.IsValid() {
			r.cfg.ToSender(sender.Redirect{Endpoint: e.id, Destination: destinationID, Addr: addr})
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
