// Package ingress is the conductor's side of receiving over UDP: receive
// endpoints, their destinations, and images, with the limits on what remote
// senders can make the driver allocate. The receiver does the receiving, and is
// told of each change by a command.
package ingress

import (
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/endpoints"
	"github.com/aeron/aeron/driver/internal/control/route"
	"github.com/aeron/aeron/driver/internal/control/sockets"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
	"github.com/aeron/aeron/driver/internal/roster"
	"github.com/aeron/aeron/internal/lossreport"
	"github.com/aeron/aeron/internal/wire"
)

// Registry holds everything that this driver receives.
type Registry struct {
	Env      *core.Env
	Clients  *clients.Registry
	Index    *subs.Index
	Resolver *route.Resolver
	Opener   *sockets.Opener
	Ports    sockets.Range
	Loss     *lossreport.Writer
	Send     func(receiver.Command)
	Memory   int64 // see [ImageMemory]

	endpoints       endpoints.Table[*endpoint]
	lastTransportID int64
	images          map[int64]*image
	all             roster.Set[*image]
	budget          budget
}

// OnEvent acts on news from the receiver.
func (r *Registry) OnEvent(event receiver.Event) {
	// An image stays registered until ImageEnded, and an endpoint until EndpointClosed.
	switch e := event.(type) {
	case receiver.EndpointClosed:
		r.endpoints.ByID(e.ID).closed()
	case receiver.TransportClosed:
		r.endpoints.ByID(e.Endpoint).transportClosed(e.ID)
	case receiver.Silent:
		r.endpoints.ByID(e.Endpoint).refresh(e.Transport)
	case receiver.ImageWanted:
		r.addImage(r.endpoints.ByID(e.Endpoint), e)
	case receiver.ImageEnded:
		r.images[e.ID].linger()
	}
}

// Tick runs the timers of images.
func (r *Registry) Tick() {
	for m := range r.all.Backward() {
		m.tick()
	}
}

// Reject has an image refuse its sender, and reports whether there is such an image.
func (r *Registry) Reject(imageID int64, reason string) bool {
	if r.images[imageID] == nil {
		return false
	}
	r.Send(receiver.Reject{ID: imageID, Reason: reason})
	return true
}

// Unmap lets go of every log, once the driver has stopped.
func (r *Registry) Unmap() {
	for m := range r.all.All() {
		_ = m.log.Mapping().Unmap() // fails only for a range that is not mapped
	}
}

// find returns the network subscription with this registration id, or nil.
func (r *Registry) find(id int64) *subscription {
	resource, _ := r.Clients.Find(id)
	if sub, ok := resource.(*subs.Subscription); ok {
		s, _ := sub.Transport.(*subscription)
		return s
	}
	return nil
}

// CheckRequester implements [egress.Responses].
func (r *Registry) CheckRequester(subscriptionID int64) error {
	if r.find(subscriptionID) == nil {
		return fmt.Errorf("unable to find response subscription for response-correlation-id=%d", subscriptionID)
	}
	return nil
}

// Expect implements [egress.Responses].
func (r *Registry) Expect(subscriptionID int64, sessionID int32) {
	if s := r.find(subscriptionID); s != nil && !s.Answer(sessionID) {
		r.Send(receiver.RequestSetup{Endpoint: s.endpoint.ID, Stream: wire.Stream{SessionID: sessionID, StreamID: s.StreamID}})
	}
}

// CheckRequest implements [egress.Responses].
func (r *Registry) CheckRequest(imageID int64) error {
	switch m := r.images[imageID]; {
	case m == nil:
		return fmt.Errorf("image.correlationId=%d not found", imageID)
	case !m.wantsResponse:
		return fmt.Errorf("image.correlationId=%d did not request a response channel", imageID)
	}
	return nil
}

// Announce implements [egress.Responses].
func (r *Registry) Announce(imageID int64, sessionID int32) {
	r.Send(receiver.SetResponse{ID: imageID, SessionID: sessionID})
}

// Settle implements [egress.Responses].
func (r *Registry) Settle(imageID int64) { r.Send(receiver.ClearResponse{ID: imageID}) }
