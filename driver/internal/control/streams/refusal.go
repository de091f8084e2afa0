package streams

import "github.com/aeron/aeron/internal/command"

// SendRefusal tells the Go publishers why a remote driver makes no image of the
// publication. It sends nothing, and returns false, while other events are delayed.
//
// The event is an error with the id of the publisher's add, which other clients ignore.
// A publication error would end upstream's C clients before 1.47, which exit on an event
// type that they do not know.
func (p *Publication) SendRefusal(reason string) bool {
	if _, delayed := p.registry.cfg.Clients.Backlog(); delayed {
		return false
	}
	for h := range p.publishers.All() {
		if !h.client.Foreign() {
			h.client.Send(command.Event{Type: command.OnError, CorrelationID: h.id, Code: command.CodeImageRejected, Message: reason})
		}
	}
	return true
}
