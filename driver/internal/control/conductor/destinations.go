package conductor

import (
	"cmp"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/internal/command"
)

// changeDestinations submits a command that adds or removes a destination. find returns
// the publication or subscription that it names, and change is the step to apply to that.
// If it is closed while the command waits, the command succeeds without doing anything.
func changeDestinations[P any](c *Conductor, cmd *command.Command, deps task.Dependencies, unknown command.ErrorCode,
	find func(id int64) *P, change func(*task.Task, *P) error,
) {
	deps.Holds = append(deps.Holds, idKey(cmd.CorrelationID))
	deps.After = append(deps.After, idKey(cmd.RegistrationID))
	known := find(cmd.RegistrationID) != nil
	c.submit(cmd, deps, func(t *task.Task) error {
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

// findPublication takes the id of any open add of the publication, or of the add that created it.
func (c *Conductor) findPublication(id int64) *streams.Publication {
	return cmp.Or(c.streams.HeldPublication(id), c.streams.Publication(id))
}

func (c *Conductor) changeSendDestinations(cmd *command.Command) error {
	if cmd.Type == command.RemoveDestinationByID {
		deps := task.Dependencies{After: []task.Key{idKey(cmd.DestinationID)}}
		changeDestinations(c, cmd, deps, command.CodeUnknownPublication, c.findPublication, c.channels.RemoveSendDestinationByID(cmd.DestinationID))
		return nil
	}
	channel, err := params.ParseSendDestination(cmd.Channel, c.settings)
	if err != nil {
		return err
	}
	step := c.channels.RemoveSendDestination(channel)
	if cmd.Type == command.AddDestination {
		step = c.channels.AddSendDestination(cmd.CorrelationID, channel)
	}
	changeDestinations(c, cmd, channelDependencies(channel), command.CodeUnknownPublication, c.findPublication, step)
	return nil
}

func (c *Conductor) changeReceiveDestinations(cmd *command.Command) error {
	a, err := params.ParseReceiveDestination(cmd.Channel, c.settings)
	if err != nil {
		return err
	}
	step := c.channels.RemoveReceiveDestination(a)
	if cmd.Type == command.AddRcvDestination {
		step = c.channels.AddReceiveDestination(a)
	}
	changeDestinations(c, cmd, channelDependencies(&a.Channel), command.CodeUnknownSubscription, c.streams.Subscription, step)
	return nil
}
