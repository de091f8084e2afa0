package service

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
	"github.com/aeron/aeron/internal/park"
)

// egress holds the leader's outboxes.
type egress struct {
	ctx     context.Context
	cfg     *Config
	client  *aeron.Client
	monitor *monitor
	behind  []*outbox // those that have a backlog
}

// outbox sends one session's replies, and keeps those that the client cannot take yet.
type outbox struct {
	egress  *egress
	session *Session
	adding  *aeron.Pending[*aeron.Publication]
	pub     *aeron.Publication // nil until it has been added
	header  [codec.SessionHeaderLength]byte

	backlog        []byte // replies with their headers, each after its length in 4 bytes
	sent           int    // how much of backlog the client has taken
	listed         bool   // in egress.behind
	progressed     time.Time
	heldFor        time.Duration // how long the service has waited for the client since the backlog was last empty
	wasConnected   bool
	closeWhenEmpty bool
}

// open starts to add a session's publication. It is not exclusive, so that the
// client gets one stream from the consensus module and all the services.
func (e *egress) open(s *Session) {
	s.outbox = &outbox{egress: e, session: s, adding: e.client.AsyncAddPublication(s.channel, s.streamID)}
}

// close drops a session's outbox, if it has one, and the replies in it.
func (e *egress) close(s *Session) {
	if o := s.outbox; o != nil {
		s.outbox, o.backlog, o.sent = nil, nil, 0
		o.adding.Close()
	}
}

// flush offers every backlog, and returns the number of replies that were taken.
func (e *egress) flush() (n int) {
	e.behind = slices.DeleteFunc(e.behind, func(o *outbox) bool {
		n += o.flush()
		o.listed = o.waiting() > 0
		return !o.listed
	})
	return n
}

func (o *outbox) waiting() int { return len(o.backlog) - o.sent }

func (o *outbox) reply(h codec.SessionHeader, msg []byte) {
	h.Put(o.header[:])
	if o.waiting() == 0 {
		if taken := o.offer(o.header[:], msg); taken || o.session.outbox == nil {
			return
		}
		o.progressed = time.Now()
	}
	if !o.listed {
		o.listed, o.egress.behind = true, append(o.egress.behind, o)
	}
	o.backlog = binary.LittleEndian.AppendUint32(o.backlog, uint32(len(o.header)+len(msg)))
	o.backlog = append(append(o.backlog, o.header[:]...), msg...)
	if o.waiting() > o.egress.cfg.MaxReplyBacklog {
		o.holdUp()
	}
}

// offer reports whether the publication took a reply. If it never will, the client is cut off.
func (o *outbox) offer(header, msg []byte) bool {
	var err error
	if o.pub == nil {
		var done bool
		if o.pub, done, err = o.adding.Poll(); !done {
			return false
		}
	}
	if err == nil {
		if _, err = o.pub.OfferV(header, msg); err == nil {
			o.wasConnected = true
			return true
		}
	}
	if !aeron.Retryable(err) {
		o.cutOff(err)
	}
	return false
}

// flush offers the backlog, and returns the number of replies that were taken.
func (o *outbox) flush() (n int) {
	for ; o.waiting() > 0; n++ {
		length := int(binary.LittleEndian.Uint32(o.backlog[o.sent:]))
		if !o.offer(nil, o.backlog[o.sent+4:][:length]) {
			break
		}
		o.sent += 4 + length
	}
	if o.sent >= o.waiting() { // so each byte is moved once at most, on average
		o.backlog, o.sent = o.backlog[:copy(o.backlog, o.backlog[o.sent:])], 0
	}
	switch timeout := o.egress.cfg.ReplyTimeout; {
	case o.waiting() == 0:
		if o.heldFor = 0; o.closeWhenEmpty {
			o.closeWhenEmpty = false
			o.session.requestClose()
		}
	case n > 0:
		o.progressed = time.Now()
	case time.Since(o.progressed) > timeout:
		o.cutOff(fmt.Errorf("it has taken no reply for %v", timeout))
	}
	return n
}

// holdUp waits until the backlog is within its limit again, or the client has been cut off.
func (o *outbox) holdUp() {
	var pause park.Pacer
	cfg, start := o.egress.cfg, time.Now()
	for o.egress.ctx.Err() == nil {
		n := o.flush()
		switch {
		case o.waiting() == 0:
			return
		case o.waiting() <= cfg.MaxReplyBacklog:
			o.heldFor += time.Since(start)
			return
		case o.wasConnected && !o.pub.IsConnected():
			o.cutOff(aeron.ErrNotConnected)
		case o.heldFor+time.Since(start) > cfg.ReplyTimeout:
			o.cutOff(fmt.Errorf("it has held the service up for %v, with over %d bytes of replies waiting", cfg.ReplyTimeout, cfg.MaxReplyBacklog))
		}
		pause.Idle(n)
	}
	o.egress.close(o.session) // the node is stopping
}

// cutOff ends a session whose replies cannot be sent. No later reply is sent either, so the client sees no hole.
func (o *outbox) cutOff(cause error) {
	o.closeWhenEmpty = false
	o.egress.close(o.session)
	if o.egress.client.Err() == nil {
		o.egress.monitor.warn(fmt.Errorf("closing session %d, whose replies cannot be sent to %q: %w", o.session.id, o.session.channel, cause))
		o.session.requestClose()
	}
}
