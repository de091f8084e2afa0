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
	l[ready.SessionID] = p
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

type subscriber struct {
	*host
	ledger      ledger
	id          int64
	lossy       bool // reliable=false
	pausedUntil clock.Mono
	images      []*image
	joins       int
	scratch     logbuf.Message
}

type image struct {
	id      int64
	session int32
	reader  *logbuf.Reader
	from    int64 // the next message is the first that starts here or later
	skipped bool  // a loss was reported since the last message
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
		s.images = append(s.images, &image{id: e.RegistrationID, session: e.SessionID, reader: reader, from: reader.Position()})
		s.joins++
		return
	}
	s.images = slices.DeleteFunc(s.images, func(m *image) bool {
		if m.id == e.RegistrationID && m.reader.Ready() {
			s.Fatalf("%s lost an image with data unread at %d", s.addr, m.reader.Position())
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
	sent := s.ledger[m.session].messages
	i, _ := slices.BinarySearchFunc(sent, m.from, func(m message, from int64) int { return int(m.start - from) })
	for m.skipped && i < len(sent) && sent[i].end < got.Position {
		i++
	}
	if i == len(sent) || sent[i].end != got.Position || !bytes.Equal(sent[i].data, got.Data) {
		s.Fatalf("%s: after %d came a wrong message of %d bytes, ending at %d", s.addr, m.from, len(got.Data), got.Position)
	}
	m.from, m.skipped = got.Position, false
}

// has reports whether the subscriber has read all that p has published.
func (s *subscriber) has(p *publisher) bool {
	return slices.ContainsFunc(s.images, func(m *image) bool { return s.ledger[m.session] == p && m.reader.Position() == p.end() })
}
