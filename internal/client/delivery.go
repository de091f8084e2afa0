package client

import (
	"math"
	"sync"
	"time"

	"github.com/aeron/aeron/internal/counters"
)

// upstreamSender follows the sender of a UDP publication on upstream's driver.
type upstreamSender struct {
	position, limit, naks counters.Counter

	mu        sync.Mutex
	inference inference
}

// watchSender starts to follow p's sender, if p is a UDP publication of upstream's driver.
func (p *Publication) watchSender() {
	l, table := p.Writer.Log(), p.c.file.Counters
	if l.Extended() {
		return
	}
	position, sends := table.Find(counters.TypeSenderPosition, p.logID)
	limit, limited := table.Find(counters.TypeSenderLimit, p.logID)
	if !sends || !limited {
		return
	}
	naks, ok := table.Find(counters.TypeSenderNAKs, p.logID)
	if !ok { // an older driver counts only the NAKs of all its publications
		if naks, _ = table.Counter(int32(counters.NAKsReceived)); !naks.Valid() {
			return
		}
	}
	p.sender = &upstreamSender{position: position, limit: limit, naks: naks}
	p.sender.inference = newInference(l.TermLength(), p.senderState())
}

func (p *Publication) senderState() senderState {
	table := p.c.file.Counters
	// The flag is read first, so that the counters include the status message that changed it.
	s := senderState{at: p.c.cfg.Clock.Now().Mono, connected: p.Writer.Log().Connected(), rejected: p.Complaint() != "", alone: true}
	s.statuses, _ = table.SystemValue(counters.StatusMessagesReceived)
	s.limit, s.sent, s.naks = p.sender.limit.Get(), p.sender.position.Get(), p.sender.naks.Get()
	for id, typeID := range table.All() {
		if typeID == counters.TypeSenderPosition && id != p.sender.position.ID() {
			s.alone = false
			break
		}
	}
	return s
}

// observeSender brings the inference up to date, and returns a copy of it.
func (p *Publication) observeSender() inference {
	p.sender.mu.Lock()
	defer p.sender.mu.Unlock()
	p.sender.inference.observe(p.senderState())
	return p.sender.inference
}

// observeSenders keeps the inferences fresh for a Flush that comes after the receiver has left.
func (c *Conductor) observeSenders() {
	for _, p := range c.publications {
		if p.sender != nil {
			p.observeSender()
		}
	}
}

// Missed returns how many bytes below the delivered position no receiver has confirmed.
func (p *Publication) Missed() int64 {
	if p.sender == nil {
		return p.Writer.Log().Missed()
	}
	p.sender.mu.Lock()
	defer p.sender.mu.Unlock()
	return p.sender.inference.missed
}

// Unconfirmed reports whether upstream's driver has sent the stream up to position, with no sign yet that it arrived.
func (p *Publication) Unconfirmed(position int64) bool {
	if p.sender == nil {
		return false
	}
	f := p.observeSender()
	return f.last.sent >= position && f.delivered < position
}

// Delivered returns the position up to which the receivers have the stream, and
// whether it can still rise.
func (p *Publication) Delivered() (position int64, rising bool) {
	l := p.Writer.Log()
	connected := l.Connected() // first, so that a last receiver's final position is seen
	if l.Extended() {
		return p.consumers().Delivered(), connected
	}

	// Upstream's driver shows only its counters.
	table, found := p.c.file.Counters, false
	position = math.MaxInt64
	for id, typeID := range table.All() {
		if counter, _ := table.Counter(id); typeID == counters.TypeSubscriberPosition && counter.ReferenceID() == p.logID {
			position, found = min(position, counter.Get()), true
		}
	}
	if p.sender != nil {
		f := p.observeSender()
		if found && f.last.limit <= f.last.sent && f.window == 0 { // only spies have ever connected it
			return position, connected
		}
		return min(position, f.delivered), connected
	}
	if found {
		return position, connected
	}
	// With no subscriber left, the driver soon lowers the limit to the furthest that any has read.
	if limit := p.Writer.Limit(); !connected && limit <= p.Writer.Position() {
		time.Sleep(2 * busyPeriod)
		return p.Writer.Limit(), false
	}
	return 0, true
}
