package streams

import "github.com/aeron/aeron/internal/counters"

// SendEndpoint is the socket that a UDP publication sends from. It passes changes
// of the publication on to the sender.
type SendEndpoint interface {
	// OnSpiesChanged gives the positions of the spies that hold the stream back.
	OnSpiesChanged(p *Publication, positions []counters.Counter)
	// OnPublicationEnded is called once, when the publishers have gone or one has
	// revoked. [Publication.SenderDrained] and [Publication.SenderDone] must follow.
	OnPublicationEnded(p *Publication, revoked bool)
}

// SenderDrained is called when the sender has sent all that it will, repairs aside.
// The spies lose their image.
func (p *Publication) SenderDrained() { p.linger(p.registry.cfg.Settings.TimerInterval) }

// SenderDone is called after SenderDrained, when the sender has stopped using the log.
func (p *Publication) SenderDone() {
	p.endpoint = nil
	p.releaseSession()
	p.freeIfUnused()
}

func (p *Publication) runSpyTimers() {
	if p.readers.all.Len() == 0 {
		p.registry.timed.Remove(&p.stream)
	} else {
		p.readers.checkUntethered(p.joinPosition(), p.Log.Window())
	}
}
