// Package channels is the conductor's side of UDP. It resolves a channel's names,
// opens its sockets, decides which channels share an endpoint, and limits what
// remote senders can make the driver allocate. The sender and the receiver move
// the data: this package sends them commands and acts on their events. The logs
// and their subscribers are in package streams.
//
// Everything here runs on the conductor's goroutine, unless it says otherwise.
package channels

import (
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/lossreport"
	"github.com/aeron/aeron/internal/settings"
)

// Config holds the dependencies of a [Registry].
type Config struct {
	Settings *settings.Resolved
	Counters *resource.Counters
	Logs     *resource.Logs
	Workers  *resource.Workers
	Tasks    *task.Scheduler
	Streams  *streams.Registry
	Network  udp.Network
	Lookup   Lookup
	Loss     *lossreport.Writer
	NextID   func() int64 // returns an unused registration id
	Report   func(error)  // writes to the error log

	ToSender   func(sender.Command)
	ToReceiver func(receiver.Command)
}

// Registry holds the driver's endpoints.
type Registry struct {
	cfg     Config
	sockets socketOpener

	sendEndpoints endpointTable[*sendEndpoint]
	sendPorts     portRange
	announcing    map[*streams.Publication]bool   // responses that their requester has yet to connect to
	refusals      map[*streams.Publication]string // why a remote driver last refused each one's setup

	receiveEndpoints endpointTable[*receiveEndpoint]
	receivePorts     portRange
	lastTransportID  int64
	subscribed       map[*streams.Subscription]*receiveEndpoint
	images           map[int64]*image
	budget           imageBudget
}

// NewRegistry returns a registry without endpoints.
func NewRegistry(cfg Config) *Registry {
	s := cfg.Settings
	return &Registry{
		cfg: cfg,
		sockets: socketOpener{
			network: cfg.Network, lane: cfg.Workers.Sockets, counters: cfg.Counters, noOffload: s.NoOffload,
			closing: make(map[uint16]int), unused: make(map[*socket]struct{}),
		},
		sendPorts:    portRange{low: s.SenderPorts.Low, high: s.SenderPorts.High},
		receivePorts: portRange{low: s.ReceiverPorts.Low, high: s.ReceiverPorts.High},
		announcing:   make(map[*streams.Publication]bool),
		refusals:     make(map[*streams.Publication]string),
		subscribed:   make(map[*streams.Subscription]*receiveEndpoint),
		images:       make(map[int64]*image),
		budget:       newImageBudget(s, cfg.Counters, cfg.Logs.Dir.Path()),
	}
}

// Close closes the sockets of unfinished tasks, once the workers have stopped.
func (r *Registry) Close() { r.sockets.closeUnused() }

// OnSenderEvent acts on an event from the sender.
func (r *Registry) OnSenderEvent(event sender.Event) {
	// A publication stays registered until Done, and an endpoint until EndpointClosed.
	publication := r.cfg.Streams.Publication
	switch e := event.(type) {
	case sender.EndpointClosed:
		r.sendEndpoints.byID[e.ID].closed()
	case sender.Silent:
		r.sendEndpoints.byID[e.Endpoint].resolveAgain(e.Destination)
	case sender.Drained:
		publication(e.ID).SenderDrained()
	case sender.Settled:
		publication(e.ID).SenderSettled()
	case sender.Done:
		r.finishPublication(publication(e.ID), e.GaveUp)
	case sender.Rejected:
		r.onErrorFrame(publication(e.ID), e)
	case sender.ResponseSetup:
		r.expectResponse(publication(e.ID).Params.ResponseID, e.SessionID)
	case sender.ResponseConnected:
		r.stopAnnouncing(publication(e.ID))
	}
}

// OnReceiverEvent acts on an event from the receiver.
func (r *Registry) OnReceiverEvent(event receiver.Event) {
	// An image stays registered until ImageEnded, and an endpoint until EndpointClosed.
	switch e := event.(type) {
	case receiver.EndpointClosed:
		r.receiveEndpoints.byID[e.ID].closed()
	case receiver.TransportClosed:
		r.receiveEndpoints.byID[e.Endpoint].transportClosed(e.ID)
	case receiver.Silent:
		r.receiveEndpoints.byID[e.Endpoint].resolveAgain(e.Transport)
	case receiver.Unwanted:
		channel := r.receiveEndpoints.byID[e.Endpoint].params.Text
		r.cfg.Streams.NoteUnwanted(counters.Stream{SessionID: e.SessionID, StreamID: e.StreamID, Channel: channel}, e.Source.String())
	case receiver.ImageWanted:
		r.addImage(r.receiveEndpoints.byID[e.Endpoint], e)
	case receiver.ImageEnded:
		r.endImage(r.images[e.ID])
	}
}
