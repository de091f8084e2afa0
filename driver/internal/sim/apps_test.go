package sim

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/logbuf"
)

// noise is where messages are cut from.
var noise = sync.OnceValue(func() []byte {
	b := make([]byte, 1<<20)
	must(rand.NewChaCha8([32]byte{}).Read(b))
	return b
})

// message is one that a publisher has had accepted.
type message struct {
	data       []byte
	start, end int64
}

type publisher struct {
	*host
	id        int64
	writer    *logbuf.Writer
	consumers logbuf.Consumers
	messages  []message
	session   int32
	start     int64      // position
	flushed   int64      // the furthest position for which a Flush would have succeeded
	quota     int        // messages still to be offered
	size      func() int // of the next
}

// ledger holds every publisher there has been, by session id.
type ledger map[int32]*publisher

func (l ledger) publish(h *host, exclusive bool, channel string, destinations ...string) *publisher {
	kind := command.AddPublication
	if exclusive {
		kind = command.AddExclusivePublication
	}
	ready := h.reply(h.post(command.Command{Type: kind, Channel: channel}))
	log, values := h.open(ready.LogPath)
	p := &publisher{host: h, id: ready.CorrelationID, consumers: log.Consumers(values.Values)}
	p.writer = logbuf.NewWriter(logbuf.WriterConfig{
		Log: log, Exclusive: exclusive, Counters: values, LimitID: ready.CounterID, Ringer: bell.Silent{},
	})
	p.session, p.start = ready.SessionID, p.end()
	p.flushed, l[p.session] = p.start, p
	for _, d := range destinations {
		h.reply(h.post(command.Command{Type: command.AddDestination, RegistrationID: p.id, Channel: d}))
	}
	return p
}

func (p *publisher) work() (n int) {
	for ; p.quota > 0 && p.writer.Position() < p.writer.Limit(); p.quota, n = p.quota-1, n+1 {
		data := noise()[p.rand.IntN(1<<19):][:p.size()]
		end, err := p.writer.Offer(data)
		if err != nil {
			return n
		}
		payload := p.writer.MaxPayload()
		frames := max(1, (len(data)+payload-1)/payload)
		p.messages = append(p.messages, message{data, end - int64(frames*logbuf.HeaderLength+(len(data)+31)&^31), end})
	}
	return n
}

func (p *publisher) end() int64 { return p.writer.Position() }

// firstFrom returns the index of the first message that starts at position or later.
func (p *publisher) firstFrom(position int64) int {
	i, _ := slices.BinarySearchFunc(p.messages, position, func(m message, from int64) int { return int(m.start - from) })
	return i
}

type subscriber struct {
	*host
	ledger      ledger
	id          int64
	lossy       bool // reliable=false
	pausedUntil clock.Mono
	images      []*image
	history     []*image // also those that have ended
	joins       int
	scratch     logbuf.Message
}

type image struct {
	id      int64
	session int32
	reader  *logbuf.Reader
	joined  int64 // the position at which it started
	from    int64 // the next message is the first that starts here or later
	skipped bool  // a loss was reported since the last message

	intact   int64 // it has given every message from joined to here
	known    bool  // the sender has had a status message of it
	promised int64 // since then, the sender has claimed delivery up to here
}

func (l ledger) subscribe(h *host, channel string, destinations ...string) *subscriber {
	s := &subscriber{host: h, ledger: l, id: h.post(command.Command{Type: command.AddSubscription, Channel: channel})}
	h.onImage[s.id] = s.onImage
	h.reply(s.id)
	for _, d := range destinations {
		h.reply(h.post(command.Command{Type: command.AddRcvDestination, RegistrationID: s.id, Channel: d}))
	}
	return s
}

func (s *subscriber) close() {
	s.images = nil
	delete(s.host.onImage, s.id)
	s.reply(s.post(command.Command{Type: command.RemoveSubscription, RegistrationID: s.id}))
}

func (s *subscriber) onImage(e command.Event) {
	if e.Type == command.OnAvailableImage {
		reader := s.newReader(e)
		at := reader.Position()
		m := &image{id: e.RegistrationID, session: e.SessionID, reader: reader, joined: at, from: at, intact: at}
		s.images, s.history = append(s.images, m), append(s.history, m)
		s.joins++
		return
	}
	s.images = slices.DeleteFunc(s.images, func(m *image) bool {
		if m.id == e.RegistrationID {
			s.checkEnd(m)
		}
		return m.id == e.RegistrationID
	})
}

func (s *subscriber) work() (n int) {
	for _, m := range s.images {
		for s.now() >= s.pausedUntil {
			before := m.reader.Position()
			ok, lost, err := m.reader.Take(&s.scratch)
			switch {
			case err != nil || lost > 0 && !s.lossy:
				s.Fatalf("%s at %d: lost %d, %v", s.addr, before, lost, err)
			case lost > 0:
				m.skipped = true
			case ok:
				s.check(m, &s.scratch)
			}
			if !ok && lost == 0 {
				break
			}
			n++
		}
	}
	return n
}

// check is the safety property: an image gives exactly what was published, in order.
func (s *subscriber) check(m *image, got *logbuf.Message) {
	p := s.ledger[m.session]
	sent, next := p.messages, p.firstFrom(m.from)
	i := next
	for m.skipped && i < len(sent) && sent[i].end < got.Position {
		i++
	}
	if i == len(sent) || sent[i].end != got.Position || !bytes.Equal(sent[i].data, got.Data) {
		s.Fatalf("%s: after %d came a wrong message of %d bytes, ending at %d", s.addr, m.from, len(got.Data), got.Position)
	}
	if i == next && m.intact == m.from {
		m.intact = got.Position
	}
	m.from, m.skipped = got.Position, false
}

// checkEnd is the receiving half of the delivery rule. The client reports an image that ends anywhere
// but at its end of stream, so one that ends there must have reached the last accepted message.
func (s *subscriber) checkEnd(m *image) {
	p, at := s.ledger[m.session], m.reader.Position()
	switch {
	case m.reader.Ready():
		s.Fatalf("%s lost an image with data unread at %d", s.addr, at)
	case at == m.reader.Log().EndOfStream() && !m.skipped && p.firstFrom(m.from) < len(p.messages):
		s.Fatalf("%s saw a clean end at %d, without the messages after %d", s.addr, at, m.from)
	}
}

// has reports whether the subscriber has read all that p has published.
func (s *subscriber) has(p *publisher) bool {
	return slices.ContainsFunc(s.images, func(m *image) bool { return s.ledger[m.session] == p && m.reader.Position() == p.end() })
}
