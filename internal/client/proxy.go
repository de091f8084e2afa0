package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/ring"
)

// Request is a command that awaits the driver's reply.
type Request struct {
	c        *Conductor
	command  command.Command
	accept   func(*command.Event, clock.Now) error // is given the reply, under the conductor's lock
	deadline clock.Mono
	retryAt  clock.Mono
	done     chan struct{}
	finished bool
	err      error
}

// Done is closed once the request has succeeded or failed.
func (r *Request) Done() <-chan struct{} { return r.done }

// Err returns why the request failed. Call it after Done is closed.
func (r *Request) Err() error { return r.err }

// Abandon fails the request with err, unless it has finished. Whatever the
// driver still makes for it is removed.
func (r *Request) Abandon(err error) {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	r.finish(err)
}

func (r *Request) finish(err error) {
	if !r.finished {
		r.finished, r.err = true, err
		close(r.done)
	}
}

// Failed returns a request that has already failed with err.
func (c *Conductor) Failed(err error) *Request {
	r := &Request{c: c, done: make(chan struct{})}
	r.finish(err)
	return r
}

// Ask sends a command and passes the driver's reply to accept, if that is not
// nil, before the request is done. accept must not call the conductor.
func (c *Conductor) Ask(cmd command.Command, accept func(*command.Event)) *Request {
	return c.request(cmd, func(e *command.Event, _ clock.Now) error {
		if accept != nil {
			accept(e)
		}
		return nil
	})
}

func (c *Conductor) request(cmd command.Command, accept func(*command.Event, clock.Now) error) *Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.Err(); err != nil {
		return c.Failed(err)
	}
	if err := errors.Join(cmd.Validate(), c.supports(cmd.Type)); err != nil {
		return c.Failed(err)
	}
	r := &Request{c: c, command: cmd, accept: accept, done: make(chan struct{})}
	r.deadline = c.cfg.Clock.Now().Mono.Add(c.cfg.DriverTimeout)
	c.requests[c.send(cmd)] = r
	if c.slot == bell.None {
		c.nudge() // to poll for the reply
	}
	return r
}

// send queues a command for the driver and returns its correlation id.
func (c *Conductor) send(cmd command.Command) int64 {
	cmd.ClientID = c.id
	if cmd.CorrelationID == 0 {
		cmd.CorrelationID = c.file.ToDriver.NextCorrelationID()
	}
	c.outbox = append(c.outbox, cmd)
	if c.flush(); len(c.outbox) > 0 {
		c.nudge()
	}
	return cmd.CorrelationID
}

// flush moves commands to the ring, in order, until it is full.
func (c *Conductor) flush() {
	if len(c.outbox) == 0 {
		return
	}
	for ; len(c.outbox) > 0; c.outbox = c.outbox[1:] {
		cmd := &c.outbox[0]
		c.scratch = cmd.Append(c.scratch[:0])
		err := c.file.ToDriver.Write(int32(cmd.Type), c.scratch)
		if errors.Is(err, ring.ErrFull) {
			break
		}
		if r := c.requests[cmd.CorrelationID]; r != nil && err != nil {
			r.finish(err)
		} else {
			c.report(err)
		}
	}
	c.ringer.Ring(bell.Conductor, bell.Mail)
}

// remove tells the driver to drop something. Nobody waits for the reply, and a
// client that has stopped drops everything with one command.
func (c *Conductor) remove(kind command.Type, registrationID int64, revoke bool) {
	if c.Err() == nil {
		c.send(command.Command{Type: kind, RegistrationID: registrationID, Revoke: revoke})
	}
}

// undo maps each command that adds a resource to the one that removes it.
var undo = map[command.Type]command.Type{
	command.AddPublication:          command.RemovePublication,
	command.AddExclusivePublication: command.RemovePublication,
	command.AddSubscription:         command.RemoveSubscription,
	command.AddCounter:              command.RemoveCounter,
}

// onReply finishes the request that e answers, if it is this client's.
func (c *Conductor) onReply(e *command.Event, now clock.Now) {
	r := c.requests[e.CorrelationID]
	if r == nil {
		return
	}
	delete(c.requests, e.CorrelationID)
	switch {
	case e.Type != command.OnError:
		if !r.finished {
			r.finish(c.explainMissingLog(r.accept(e, now), now))
		}
		if kind, ok := undo[r.command.Type]; ok && r.err != nil {
			c.remove(kind, e.CorrelationID, false)
		}
	case e.Code == command.CodeTemporarilyUnavailable && now.Mono < r.deadline:
		r.retryAt = now.Mono.Add(10 * time.Millisecond) // an endpoint is still closing
		c.retries = append(c.retries, r)
	default:
		r.finish(c.cfg.Refusal(e.Code, e.Message))
	}
}

func (c *Conductor) resend(now clock.Now) {
	for ; len(c.retries) > 0 && c.retries[0].retryAt <= now.Mono; c.retries = c.retries[1:] {
		if r := c.retries[0]; !r.finished {
			c.requests[c.send(r.command)] = r
		}
	}
}

// expireRequests fails the requests that are overdue. They stay in c.requests, so that
// a resource which the driver still makes for one is removed.
func (c *Conductor) expireRequests(now clock.Now) {
	if len(c.inbox) > 0 {
		return
	}
	for _, r := range c.requests {
		if !r.finished && now.Mono > r.deadline {
			r.finish(fmt.Errorf("%w within %v", ErrNoReply, c.cfg.DriverTimeout))
		}
	}
}

func (c *Conductor) failRequests(err error) {
	for _, r := range c.requests {
		r.finish(err)
	}
	for _, r := range c.retries {
		r.finish(err)
	}
	c.requests, c.retries = nil, nil
}
