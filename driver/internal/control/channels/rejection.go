package channels

import (
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/command"
)

// onErrorFrame passes a receiver's error on to the publishers. Either a subscriber has
// rejected its image, or one of our drivers has refused to make an image.
func (r *Registry) onErrorFrame(p *streams.Publication, e sender.Rejected) {
	if command.ErrorCode(e.Frame.Code) != command.CodeTemporarilyUnavailable {
		if r.refusals[p] != "" {
			r.refusals[p] = "" // the publishers now hold a later reason
		}
		p.Fail(rejectionEvent(e))
		return
	}
	// A refusal is repeated every second. The first is logged, and each new reason is passed on.
	reason := string(e.Frame.Text)
	last, repeated := r.refusals[p]
	if !repeated {
		r.cfg.Report(command.Errorf(command.CodeImageRejected, "the driver at %s refused stream %d of channel %s: %q",
			e.Source, p.Log.StreamID(), p.Params.Text, reason))
	}
	if !repeated || reason != last {
		r.tellRefusal(p, reason)
	}
}

func (r *Registry) tellRefusal(p *streams.Publication, reason string) {
	if !p.SendRefusal(reason) {
		reason = "" // so that the next repeat counts as new
	}
	r.refusals[p] = reason
}

func rejectionEvent(e sender.Rejected) command.Event {
	groupTag := int64(-1)
	if e.Frame.GroupTag.Set {
		groupTag = e.Frame.GroupTag.Value
	}
	return command.Event{
		DestinationID: e.Destination, ReceiverID: e.Frame.ReceiverID, GroupTag: groupTag,
		Address: e.Source, Code: command.ErrorCode(e.Frame.Code), Message: string(e.Frame.Text),
	}
}
