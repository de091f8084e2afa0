package conductor

import (
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/pubs"
	"github.com/aeron/aeron/driver/internal/control/route"
	"github.com/aeron/aeron/driver/internal/control/sockets"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/internal/command"
)

// changeDestinations submits a command whose parent, a publication or a
// subscription, is found by find, and which change then carries out. If the
// parent is closed while the command waits, that has made the command moot.
func changeDestinations[P any](c *Conductor, cmd *command.Command, order task.Order, unknown command.ErrorCode,
	find func(id int64) *P, change func(*task.Task, *P) error,
) {
	order.Holds = append(order.Holds, idKey(cmd.CorrelationID))
	order.After = append(order.After, idKey(cmd.RegistrationID))
	known := find(cmd.RegistrationID) != nil
	c.submit(cmd, order, func(t *task.Task) error {
		parent := find(cmd.RegistrationID)
		if known = known || parent != nil; !known {
			return unknownResource(cmd, unknown)
		}
		if parent != nil {
			if err := change(t, parent); err != nil {
				return err
			}
		}
		c.succeed(cmd)
		return nil
	})
}

// findPublication takes the id of any add that got the publication, or of the first.
func (c *Conductor) findPublication(id int64) *pubs.Publication {
	resource, _ := c.clients.Find(id)
	if publisher, ok := resource.(*pubs.Publisher); ok {
		return publisher.Publication
	}
	return c.pubs.Find(id)
}

func (c *Conductor) findSubscription(id int64) *subs.Subscription {
	resource, _ := c.clients.Find(id)
	sub, _ := resource.(*subs.Subscription)
	return sub
}

func (c *Conductor) changeSendDestinations(cmd *command.Command) (err error) {
	var (
		channel *params.Channel
		lookup  route.Order
	)
	order := task.Order{After: []task.Key{idKey(cmd.DestinationID)}}
	if cmd.Type != command.RemoveDestinationByID {
		if channel, err = params.ParseSendDestination(cmd.Channel, c.env.Settings); err != nil {
			return err
		}
		order = channelOrder(channel)
	}
	changeDestinations(c, cmd, order, command.CodeUnknownPublication, c.findPublication, func(t *task.Task, p *pubs.Publication) error {
		list, err := c.egress.Destinations(p)
		switch {
		case err != nil:
			return err
		case cmd.Type == command.AddDestination:
			return list.Add(t, &lookup, cmd.CorrelationID, channel)
		case cmd.Type == command.RemoveDestination:
			return list.Remove(t, &lookup, channel)
		}
		list.RemoveByID(cmd.DestinationID)
		return nil
	})
	return nil
}

func (c *Conductor) changeReceiveDestinations(cmd *command.Command) error {
	a, err := params.ParseReceiveDestination(cmd.Channel, c.env.Settings)
	if err != nil {
		return err
	}
	var (
		lookup route.Order
		socket sockets.Order
	)
	adding, local := cmd.Type == command.AddRcvDestination, a.IPC || a.Spy
	changeDestinations(c, cmd, channelOrder(&a.Channel), command.CodeUnknownSubscription, c.findSubscription, func(t *task.Task, sub *subs.Subscription) error {
		list, err := c.ingress.Destinations(sub)
		switch {
		case err != nil:
			return err
		case !local && adding:
			return list.Add(t, &lookup, &socket, &a.Channel)
		case !local:
			return list.Remove(t, &lookup, &a.Channel)
		case !adding:
			sub.RemoveDestination(a.Text)
			return nil
		}
		scopes, err := c.localScopes(t, &lookup, &a.Channel)
		if err == nil {
			sub.AddDestination(a, scopes...)
		}
		return err
	})
	return nil
}
