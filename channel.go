package aeron

import (
	"context"
	"fmt"

	"github.com/aeron/aeron/internal/client"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/uri"
)

// ChannelStatus is the state of a channel's socket.
type ChannelStatus int

// The states. A channel that has no socket is active.
const (
	ChannelErrored      ChannelStatus = counters.StatusErrored
	ChannelInitializing ChannelStatus = counters.StatusInitializing
	ChannelActive       ChannelStatus = counters.StatusActive
	ChannelClosing      ChannelStatus = counters.StatusClosing
)

// channel is what publications and subscriptions have in common.
type channel struct {
	client   *Client
	uri      uri.URI
	streamID int32
	handle   registration
}

// registration is what a channel needs to know of its handle.
type registration interface {
	Err() error
	statusID() int32
	// destination returns the command that adds or removes a destination.
	destination(add bool) command.Command
}

// add validates and normalizes the channel's text, and calls send to make the request.
func add[T any](c *Client, value T, ch *channel, what, text string, streamID int32, send func(clean string) *client.Request) *Pending[T] {
	p := &Pending[T]{client: c, value: value, what: fmt.Sprintf("add %s of stream %d", what, streamID)}
	var err error
	if ch.uri, err = uri.Clean(text); err != nil {
		p.request = c.conductor.Failed(err)
		return p
	}
	ch.client, ch.streamID = c, streamID
	p.request = send(ch.uri.String())
	return p
}

// Channel returns the channel's URI in normalized form.
func (c *channel) Channel() string { return c.uri.String() }

// StreamID returns the stream id.
func (c *channel) StreamID() int32 { return c.streamID }

// ChannelStatus returns the state of the channel's socket.
func (c *channel) ChannelStatus() ChannelStatus {
	if c.handle.Err() != nil {
		return ChannelClosing
	}
	status, err := c.client.conductor.File().Counters.Counter(c.handle.statusID())
	if err != nil {
		return ChannelActive
	}
	return ChannelStatus(status.Get())
}

// StatusCounterID returns the id of the counter that holds ChannelStatus, or -1.
func (c *channel) StatusCounterID() int32 { return c.handle.statusID() }

// LocalAddresses returns the addresses, as host:port, that the channel's sockets
// are bound to. That is how to learn the port that the system chose for port 0.
// A unicast publication shows the address that its route had when it was added.
func (c *channel) LocalAddresses() []string {
	if c.handle.Err() != nil || c.handle.statusID() == client.NoStatus {
		return nil
	}
	return c.client.conductor.File().Counters.LocalAddresses(c.handle.statusID())
}

// AddDestination adds a destination to a channel that has control-mode=manual.
// If ctx ends during the call, the driver may still add it.
func (c *channel) AddDestination(ctx context.Context, destination string) error {
	_, err := c.AddDestinationReturningID(ctx, destination)
	return err
}

// AddDestinationReturningID is AddDestination that also returns the destination's registration
// id, which a publication's RemoveDestinationByID takes and [PublicationError] gives.
func (c *channel) AddDestinationReturningID(ctx context.Context, destination string) (id int64, err error) {
	return await(ctx, func() *Pending[int64] { return c.AsyncAddDestination(destination) })
}

// RemoveDestination removes a destination, named as it was when it was added.
func (c *channel) RemoveDestination(ctx context.Context, destination string) error {
	_, err := await(ctx, func() *Pending[int64] { return c.AsyncRemoveDestination(destination) })
	return err
}

// AsyncAddDestination is AddDestination without the wait. Its result is the
// destination's registration id.
func (c *channel) AsyncAddDestination(destination string) *Pending[int64] {
	return c.editDestination("add a destination", c.handle.destination(true), destination)
}

// AsyncRemoveDestination is RemoveDestination without the wait. Its result is
// the request's correlation id.
func (c *channel) AsyncRemoveDestination(destination string) *Pending[int64] {
	return c.editDestination("remove a destination", c.handle.destination(false), destination)
}

func (c *channel) editDestination(what string, cmd command.Command, destination string) *Pending[int64] {
	clean, err := uri.Clean(destination)
	cmd.Channel = clean.String()
	return c.ask(what, cmd, err)
}

// ask sends a command about the channel. The request fails at once if err is set or the handle has stopped.
func (c *channel) ask(what string, cmd command.Command, err error) *Pending[int64] {
	p := &Pending[int64]{client: c.client, what: what}
	if err == nil {
		err = c.handle.Err()
	}
	if err != nil {
		p.request = c.client.conductor.Failed(err)
	} else {
		p.request = c.client.conductor.Ask(cmd, func(e *command.Event) { p.value = e.CorrelationID })
	}
	return p
}
