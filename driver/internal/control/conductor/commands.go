package conductor

import (
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
)

var errClosing = command.Errorf(command.CodeTemporarilyUnavailable, "the driver is shutting down")

// route starts a command. One that cannot be carried out is answered with an error.
func (c *Conductor) route(cmd command.Command) {
	if !c.clients.CanRing(cmd.ClientID) {
		c.foreignAt = c.cycle.now.Mono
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
		c.remove(&cmd, command.CodeUnknownPublication, func(id int64) bool { return c.streams.HeldPublication(id) != nil })
	case command.RemoveSubscription:
		c.remove(&cmd, command.CodeUnknownSubscription, func(id int64) bool { return c.streams.Subscription(id) != nil })
	case command.RemoveCounter:
		c.remove(&cmd, command.CodeUnknownCounter, c.clients.HasCounter)
	case command.AddDestination, command.RemoveDestination, command.RemoveDestinationByID:
		err = c.changeSendDestinations(&cmd)
	case command.AddRcvDestination, command.RemoveRcvDestination:
		err = c.changeReceiveDestinations(&cmd)
	case command.RejectImage:
		err = c.rejectImage(&cmd)
	case command.NextSessionID:
		c.clients.Reply(cmd.ClientID, command.Event{
			Type: command.OnNextSessionID, CorrelationID: cmd.CorrelationID, SessionID: c.streams.NextSessionID(cmd.StreamID),
		})
	case command.ClientKeepalive:
		c.clients.KeepAlive(cmd.ClientID)
	case command.ClientClose:
		c.clients.Close(cmd.ClientID, clients.Closed)
	case command.TerminateDriver:
		if validate := c.settings.Terminate; validate != nil && validate(cmd.Token) {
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
		c.report(err)
	}
	c.clients.Reply(cmd.ClientID, command.Event{Type: command.OnError, CorrelationID: cmd.CorrelationID, Code: code, Message: err.Error()})
}

func (c *Conductor) succeed(cmd *command.Command) {
	c.clients.Reply(cmd.ClientID, command.Event{Type: command.OnOperationSuccess, CorrelationID: cmd.CorrelationID})
}

func (c *Conductor) submit(cmd *command.Command, deps task.Dependencies, step func(*task.Task) error) {
	c.tasks.Submit(deps, step, func(err error) { c.fail(cmd, err) })
}

// add submits a step that gives client a resource under the command's correlation id.
func (c *Conductor) add(cmd *command.Command, client *clients.Client, deps task.Dependencies, step func(*task.Task) error) {
	deps.Holds = append(deps.Holds, idKey(cmd.CorrelationID))
	c.submit(cmd, deps, func(t *task.Task) error {
		switch {
		case client.Gone():
			return nil
		case c.closing:
			return errClosing
		case c.clients.Owner(cmd.CorrelationID) != nil || c.streams.Publication(cmd.CorrelationID) != nil:
			return fmt.Errorf("the registration id %d is in use", cmd.CorrelationID)
		}
		return step(t)
	})
}

func (c *Conductor) addPublication(cmd *command.Command) error {
	a, err := params.ParsePublication(cmd.Channel, cmd.StreamID, c.settings)
	if err != nil {
		return err
	}
	client, err := c.clients.Admit(cmd.ClientID)
	if err != nil {
		return err
	}
	q := &streams.Request{
		ID: cmd.CorrelationID, StreamID: cmd.StreamID, Client: client, Params: a,
		Exclusive: cmd.Type == command.AddExclusivePublication,
	}
	step := func(t *task.Task) error { return c.streams.AddIPCPublication(t, q) }
	if !a.IPC {
		step = c.channels.AddPublication(q)
	}
	c.add(cmd, client, publicationDependencies(a, cmd.StreamID), step)
	return nil
}

func (c *Conductor) addSubscription(cmd *command.Command) error {
	a, err := params.ParseSubscription(cmd.Channel, c.settings)
	if err != nil {
		return err
	}
	client, err := c.clients.Admit(cmd.ClientID)
	if err != nil {
		return err
	}
	sub := &streams.Subscription{ID: cmd.CorrelationID, StreamID: cmd.StreamID, Client: client, Params: a}
	c.add(cmd, client, channelDependencies(&a.Channel), c.channels.AddSubscription(sub))
	return nil
}

func (c *Conductor) addCounter(cmd *command.Command, add func(*clients.Client, *command.Command) error) error {
	client, err := c.clients.Admit(cmd.ClientID)
	if err == nil {
		c.add(cmd, client, task.Dependencies{}, func(*task.Task) error { return add(client, cmd) })
	}
	return err
}

// remove releases the resource that cmd names, if the sending client owns it. exists
// reports whether an id belongs to a resource of the kind that the command removes.
func (c *Conductor) remove(cmd *command.Command, unknown command.ErrorCode, exists func(id int64) bool) {
	client := c.clients.Get(cmd.ClientID)
	c.submit(cmd, c.removalDependencies(cmd), func(*task.Task) error {
		if client != nil && client.Gone() {
			return nil // it went while the command waited, and took the resource with it
		}
		if !exists(cmd.RegistrationID) || c.clients.Owner(cmd.RegistrationID) != client {
			return unknownResource(cmd, unknown)
		}
		how := clients.Closed
		if cmd.Revoke {
			how = clients.Revoked
		}
		c.succeed(cmd)
		client.Release(cmd.RegistrationID, how)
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
	p := c.streams.IPCPublication(cmd.RegistrationID)
	if p == nil && !c.channels.RejectImage(cmd.RegistrationID, cmd.Reason) {
		return fmt.Errorf("unable to resolve image for correlationId=%d; those of spies cannot be rejected", cmd.RegistrationID)
	}
	c.cnc.System[counters.ImagesRejected].Add(1)
	if p != nil {
		p.Reject(cmd.Reason)
	}
	c.succeed(cmd)
	return nil
}
