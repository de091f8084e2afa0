package conductor

import (
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/pubs"
	"github.com/aeron/aeron/driver/internal/control/route"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
)

var errClosing = command.Errorf(command.CodeTemporarilyUnavailable, "the driver is shutting down")

// route starts a command. One that cannot be carried out is answered with an error.
func (c *Conductor) route(cmd command.Command) {
	if !c.clients.CanRing(cmd.ClientID) {
		c.foreignAt = c.env.Now.Mono
	}
	var err error
	switch cmd.Type {
	case command.AddPublication, command.AddExclusivePublication:
		err = c.addPublication(&cmd)
	case command.AddSubscription:
		err = c.addSubscription(&cmd)
	case command.AddCounter:
		err = c.addCounter(&cmd, (*clients.Client).AddCounter)
	case command.AddStaticCounter:
		err = c.addCounter(&cmd, (*clients.Client).AddStaticCounter)
	case command.RemovePublication:
		remove[*pubs.Publisher](c, &cmd, command.CodeUnknownPublication)
	case command.RemoveSubscription:
		remove[*subs.Subscription](c, &cmd, command.CodeUnknownSubscription)
	case command.RemoveCounter:
		remove[*clients.Counter](c, &cmd, command.CodeUnknownCounter)
	case command.AddDestination, command.RemoveDestination, command.RemoveDestinationByID:
		err = c.changeSendDestinations(&cmd)
	case command.AddRcvDestination, command.RemoveRcvDestination:
		err = c.changeReceiveDestinations(&cmd)
	case command.RejectImage:
		err = c.rejectImage(&cmd)
	case command.NextSessionID:
		c.clients.Reply(cmd.ClientID, command.Event{
			Type: command.OnNextSessionID, CorrelationID: cmd.CorrelationID, SessionID: c.pubs.NextSessionID(cmd.StreamID),
		})
	case command.ClientKeepalive:
		c.clients.KeepAlive(cmd.ClientID)
	case command.ClientClose:
		c.clients.Close(cmd.ClientID, clients.Closed)
	case command.TerminateDriver:
		if validate := c.env.Settings.Terminate; validate != nil && validate(cmd.Token) {
			c.terminate()
		}
	}
	c.fail(&cmd, err)
}

// fail answers a command with err, unless that is nil.
func (c *Conductor) fail(cmd *command.Command, err error) {
	if err == nil {
		return
	}
	code := command.CodeOf(err)
	if code != command.CodeTemporarilyUnavailable {
		c.env.Errors.Report(err)
	}
	c.clients.Reply(cmd.ClientID, command.Event{Type: command.OnError, CorrelationID: cmd.CorrelationID, Code: code, Message: err.Error()})
}

func (c *Conductor) succeed(cmd *command.Command) {
	c.clients.Reply(cmd.ClientID, command.Event{Type: command.OnOperationSuccess, CorrelationID: cmd.CorrelationID})
}

func (c *Conductor) submit(cmd *command.Command, order task.Order, step func(*task.Task) error) {
	c.env.Tasks.Submit(order, step, func(err error) { c.fail(cmd, err) })
}

// add submits a step that gives client a resource under the command's correlation id.
func (c *Conductor) add(cmd *command.Command, client *clients.Client, order task.Order, step func(*task.Task) error) {
	order.Holds = append(order.Holds, idKey(cmd.CorrelationID))
	c.submit(cmd, order, func(t *task.Task) error {
		switch existing, _ := c.clients.Find(cmd.CorrelationID); {
		case client.Gone():
			return nil
		case c.closing:
			return errClosing
		case existing != nil || c.pubs.Find(cmd.CorrelationID) != nil:
			return fmt.Errorf("the registration id %d is in use", cmd.CorrelationID)
		}
		return step(t)
	})
}

func (c *Conductor) addPublication(cmd *command.Command) error {
	a, err := params.ParsePublication(cmd.Channel, cmd.StreamID, c.env.Settings)
	if err != nil {
		return err
	}
	client, err := c.clients.Admit(cmd.ClientID)
	if err != nil {
		return err
	}
	q := &pubs.Request{
		ID: cmd.CorrelationID, StreamID: cmd.StreamID, Client: client, Params: a,
		Exclusive: cmd.Type == command.AddExclusivePublication,
	}
	step := func(t *task.Task) error { return c.ipc.Add(t, q) }
	if !a.IPC {
		step = c.egress.AddPublication(q)
	}
	c.add(cmd, client, publicationOrder(a, cmd.StreamID), step)
	return nil
}

func (c *Conductor) addSubscription(cmd *command.Command) error {
	a, err := params.ParseSubscription(cmd.Channel, c.env.Settings)
	if err != nil {
		return err
	}
	client, err := c.clients.Admit(cmd.ClientID)
	if err != nil {
		return err
	}
	sub := &subs.Subscription{ID: cmd.CorrelationID, StreamID: cmd.StreamID, Client: client, Params: a}
	if !a.IPC && !a.Spy {
		c.add(cmd, client, channelOrder(&a.Channel), c.ingress.AddSubscription(sub))
		return nil
	}
	var lookup route.Order
	c.add(cmd, client, channelOrder(&a.Channel), func(t *task.Task) error {
		scopes, err := c.localScopes(t, &lookup, &a.Channel)
		if err == nil {
			sub.Open(&c.index, subs.NoStatus, scopes...)
		}
		return err
	})
	return nil
}

// localScopes returns where an IPC or spy channel finds its streams.
func (c *Conductor) localScopes(t *task.Task, lookup *route.Order, channel *params.Channel) ([]string, error) {
	if channel.IPC {
		return []string{subs.IPC}, nil
	}
	way, err := lookup.Await(t, c.resolver, channel)
	if err != nil {
		return nil, err
	}
	return way.SpyScopes(), nil
}

func (c *Conductor) addCounter(cmd *command.Command, add func(*clients.Client, *command.Command) error) error {
	client, err := c.clients.Admit(cmd.ClientID)
	if err == nil {
		c.add(cmd, client, task.Order{}, func(*task.Task) error { return add(client, cmd) })
	}
	return err
}

// remove releases a resource of type R, if the sending client has one by that id.
func remove[R clients.Resource](c *Conductor, cmd *command.Command, unknown command.ErrorCode) {
	client := c.clients.Get(cmd.ClientID)
	c.submit(cmd, c.removalOrder(cmd), func(*task.Task) error {
		if client != nil && client.Gone() {
			return nil // it went while the command waited, and took the resource with it
		}
		resource, owner := c.clients.Find(cmd.RegistrationID)
		if _, ok := resource.(R); !ok || owner != client {
			return unknownResource(cmd, unknown)
		}
		how := clients.Closed
		if cmd.Revoke {
			how = clients.Revoked
		}
		c.succeed(cmd)
		owner.Release(cmd.RegistrationID, how)
		return nil
	})
}

func unknownResource(cmd *command.Command, code command.ErrorCode) error {
	return command.Errorf(code, "%s: client_id=%d registration_id=%d", code, cmd.ClientID, cmd.RegistrationID)
}

func (c *Conductor) rejectImage(cmd *command.Command) error {
	if err := cmd.Validate(); err != nil {
		return err
	}
	p := c.ipc.Find(cmd.RegistrationID)
	if p == nil && !c.ingress.Reject(cmd.RegistrationID, cmd.Reason) {
		return fmt.Errorf("unable to resolve image for correlationId=%d; those of spies cannot be rejected", cmd.RegistrationID)
	}
	c.env.Count(counters.ImagesRejected)
	if p != nil {
		p.Reject(cmd.Reason)
	}
	c.succeed(cmd)
	return nil
}
