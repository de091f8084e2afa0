package client

import (
	"errors"
	"fmt"
	"math"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
)

// eventsPerCycle bounds the events acted on before the broadcast is read and the
// heartbeat is updated again. Each may map a log, which takes milliseconds.
const eventsPerCycle = 8

// readEvents empties the broadcast, so that this client is not lapped while it
// works, and then acts on some of the events that concern it.
func (c *Conductor) readEvents(now clock.Now) int {
	if _, err := c.events.Receive(c.collect, math.MaxInt); err != nil {
		c.stop(fmt.Errorf("%w: %w", ErrClientTimeout, err), now)
	}
	n := 0
	for ; n < eventsPerCycle && len(c.inbox) > 0; n++ {
		e := &c.inbox[0]
		c.inbox = c.inbox[1:]
		c.onEvent(e, now)
	}
	if len(c.inbox) == 0 {
		c.inbox = nil
	}
	return n
}

func (c *Conductor) collect(typeID int32, payload []byte) {
	e, err := command.DecodeEvent(typeID, payload)
	switch {
	case errors.Is(err, command.ErrUnknownType): // from a newer driver
	case err != nil:
		c.report(err)
	case c.concerns(&e):
		c.inbox = append(c.inbox, e)
	}
}

// concerns reports whether an event is for this client. The broadcast carries every client's.
func (c *Conductor) concerns(e *command.Event) bool {
	switch e.Type {
	case command.OnAvailableImage, command.OnUnavailableImage:
		return c.subscriptions[e.SubscriptionID] != nil || c.requests[e.SubscriptionID] != nil
	case command.OnCounterReady, command.OnUnavailableCounter, command.OnClientTimeout, command.OnPublicationError:
		return true
	}
	return c.requests[e.CorrelationID] != nil || c.publications[e.CorrelationID] != nil || e.Code == command.CodeChannelEndpoint
}

func (c *Conductor) onEvent(e *command.Event, now clock.Now) {
	switch e.Type {
	case command.OnAvailableImage:
		if s := c.subscriptions[e.SubscriptionID]; s != nil {
			s.addImage(e, now)
		}
	case command.OnUnavailableImage:
		if s := c.subscriptions[e.SubscriptionID]; s != nil {
			s.dropImage(e.RegistrationID, nil, now)
		}
	case command.OnCounterReady:
		if e.CorrelationID == c.id {
			c.adoptHeartbeat(e.CounterID)
		}
		c.onReply(e, now)
		c.announceCounter(e.CorrelationID, e.CounterID, true)
	case command.OnUnavailableCounter:
		if counter := c.counters[e.RegistrationID]; counter != nil {
			counter.stop()
		}
		c.announceCounter(e.RegistrationID, e.CounterID, false)
	case command.OnClientTimeout:
		if e.ClientID == c.id {
			c.stop(c.evicted(), now)
		}
	case command.OnPublicationError:
		c.onPublicationError(e)
	default:
		if e.Type == command.OnError && e.Code == command.CodeChannelEndpoint {
			c.onChannelError(e)
		} else if p := c.publications[e.CorrelationID]; p != nil && e.Type == command.OnError {
			p.complaint.Store(&e.Message) // our driver passes on why a remote one refused the setup
		} else {
			c.onReply(e, now)
		}
	}
}

func (c *Conductor) announceCounter(registrationID int64, id int32, available bool) {
	if listen := c.cfg.OnCounter; listen != nil {
		c.callbacks.add(func() { listen(registrationID, id, available) })
	}
}

func (c *Conductor) onPublicationError(e *command.Event) {
	for id, p := range c.publications {
		if p.Writer.Log().RegistrationID() != e.RegistrationID {
			continue
		}
		p.complaint.Store(&e.Message)
		if listen := c.cfg.OnPublicationError; listen != nil {
			c.callbacks.add(func() { listen(id, e) })
		}
	}
}

// onChannelError handles an older driver's report that a socket has failed. The event
// has the id of the channel's status counter in place of a correlation id.
func (c *Conductor) onChannelError(e *command.Event) {
	ours := false
	for _, p := range c.publications {
		ours = ours || int64(p.StatusID) == e.CorrelationID
	}
	for _, s := range c.subscriptions {
		ours = ours || int64(s.StatusID) == e.CorrelationID
	}
	if ours {
		c.report(c.cfg.Refusal(e.Code, e.Message))
	}
}
