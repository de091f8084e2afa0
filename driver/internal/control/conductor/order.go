package conductor

import (
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/pubs"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/uri"
)

// Commands keep their order where one can depend on another: when they have an
// address or a tag in common, or one names the other's id. Any others overtake.

func idKey(id int64) task.Key { return task.Key{Kind: "id", ID: id} }

func entityKey(tag int64) task.Key { return task.Key{Kind: "entity tag", ID: tag} }

func channelOrder(c *params.Channel) (order task.Order) {
	for _, a := range []uri.Address{c.Endpoint, c.Control} {
		if !a.IsZero() {
			order.Holds = append(order.Holds, task.Key{Kind: "address", Name: a.Host, ID: int64(a.Port)})
		}
	}
	if !c.IPC && c.Tags.Channel != uri.NoTag {
		order.Holds = append(order.Holds, task.Key{Kind: "channel tag", ID: c.Tags.Channel})
	}
	return order
}

func publicationOrder(a *params.Publication, streamID int32) task.Order {
	order := channelOrder(&a.Channel)
	if a.IPC {
		order.Holds = append(order.Holds, task.Key{Kind: "ipc stream", ID: int64(streamID)})
	}
	if a.Tags.Entity != uri.NoTag {
		order.Holds = append(order.Holds, entityKey(a.Tags.Entity))
	}
	if a.SessionTag != uri.NoTag {
		order.After = append(order.After, entityKey(a.SessionTag))
	}
	if a.ResponseID >= 0 {
		order.After = append(order.After, idKey(a.ResponseID))
	}
	return order
}

// removalOrder puts a removal in line with the adds that could share its resource.
// A revocation waits only for its own add.
func (c *Conductor) removalOrder(cmd *command.Command) (order task.Order) {
	id := cmd.RegistrationID
	if cmd.Revoke {
		return task.Order{After: []task.Key{idKey(id)}}
	}
	switch resource, _ := c.clients.Find(id); r := resource.(type) {
	case *subs.Subscription:
		order = channelOrder(&r.Params.Channel)
	case *pubs.Publisher:
		order = publicationOrder(r.Publication.Params, r.Publication.Log.StreamID())
	}
	order.Holds = append(order.Holds, c.env.Tasks.HeldWith(idKey(id))...)
	return order
}
