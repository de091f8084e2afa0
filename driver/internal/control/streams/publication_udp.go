package streams

import (
	"fmt"

	"github.com/aeron/aeron/internal/counters"
)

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

// SenderSettled is called when a shutdown need no longer wait for the publication.
func (p *Publication) SenderSettled() { p.settled = true }

// SenderDone is called after SenderDrained, when the sender has stopped using the log.
// The publishers have gone, so only the logs and the shutdown can tell of a loss.
func (p *Publication) SenderDone(gaveUp bool) {
	cfg := &p.registry.cfg
	if err := p.shortfall(); err != nil {
		cfg.Settings.Logger.Warn(fmt.Sprintf("%v: %v", ErrUndelivered, err))
	}
	// Upstream's programs do not expect an error here. The text has no session or
	// size, so that repeats share one entry.
	if gaveUp && !p.Log.ForeignPublisher() {
		cfg.Report(fmt.Errorf("%w: a receiver stopped confirming them after the publication closed: stream %d on %s",
			ErrUndelivered, p.session.streamID, p.Params.Text))
	}
	p.endpoint, p.settled = nil, true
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
