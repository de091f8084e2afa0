package conductor

import (
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/uri"
)

// Commands keep their order where one can depend on another: when they have an
// address or a tag in common, or one names the other's id. Otherwise a command
// may overtake one that is waiting.

func idKey(id int64) task.Key { return task.Key{Kind: "id", ID: id} }

func entityKey(tag int64) task.Key { return task.Key{Kind: "entity tag", ID: tag} }

func channelDependencies(c *params.Channel) (deps task.Dependencies) {
	for _, a := range []uri.Address{c.Endpoint, c.Control} {
		if !a.IsZero() {
			deps.Holds = append(deps.Holds, task.Key{Kind: "address", Name: a.Host, ID: int64(a.Port)})
		}
	}
	if !c.IPC && c.Tags.Channel != uri.NoTag {
		deps.Holds = append(deps.Holds, task.Key{Kind: "channel tag", ID: c.Tags.Channel})
	}
	return deps
}

func publicationDependencies(a *params.Publication, streamID int32) task.Dependencies {
	deps := channelDependencies(&a.Channel)
	if a.IPC {
		deps.Holds = append(deps.Holds, task.Key{Kind: "ipc stream", ID: int64(streamID)})
	}
	if a.Tags.Entity != uri.NoTag {
		deps.Holds = append(deps.Holds, entityKey(a.Tags.Entity))
	}
	if a.SessionTag != uri.NoTag {
		deps.After = append(deps.After, entityKey(a.SessionTag))
	}
	if a.ResponseID >= 0 {
		deps.After = append(deps.After, idKey(a.ResponseID))
	}
	return deps
}

// removalDependencies makes a removal wait for the earlier adds that could share its resource.
// A revocation waits only for its own add.
func (c *Conductor) removalDependencies(cmd *command.Command) (deps task.Dependencies) {
	id := cmd.RegistrationID
	if cmd.Revoke {
		return task.Dependencies{After: []task.Key{idKey(id)}}
	}
	if sub := c.streams.Subscription(id); sub != nil {
		deps = channelDependencies(&sub.Params.Channel)
	} else if p := c.streams.HeldPublication(id); p != nil {
		deps = publicationDependencies(p.Params, p.Log.StreamID())
	}
	deps.Holds = append(deps.Holds, c.tasks.HeldWith(idKey(id))...)
	return deps
}
