// Package inject drops datagrams on purpose, so that a system can be tested against a bad network.
package inject

import (
	"math/bits"
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/wire"
)

// Wrap returns a network whose sockets lose what the settings ask for. If they ask for nothing, that
// is n itself.
func Wrap(n udp.Network, s *settings.Resolved) udp.Network {
	if s.RandomLoss == nil && s.FixedLoss == nil && s.MultiGapLoss == nil &&
		s.SendDataLoss.Rate+s.SendControlLoss.Rate+s.ReceiveDataLoss.Rate+s.ReceiveControlLoss.Rate == 0 {
		return n
	}
	return network{n, s}
}

type network struct {
	inner    udp.Network
	settings *settings.Resolved
}

// rule reports whether to drop a datagram.
type rule func(udp.Datagram) bool

type socket struct {
	udp.Socket
	incoming, outgoing []rule
}

func (n network) Open(o udp.Options) (udp.Socket, error) {
	inner, err := n.inner.Open(o)
	if err != nil {
		return nil, err
	}
	s := &socket{Socket: inner}
	if c := n.settings.RandomLoss; c != nil {
		s.incoming = append(s.incoming, random(*c))
	}
	if c := n.settings.FixedLoss; c != nil {
		s.incoming = append(s.incoming, fixed(*c))
	}
	if c := n.settings.MultiGapLoss; c != nil {
		s.incoming = append(s.incoming, multiGap(*c))
	}
	s.incoming = appendLoss(s.incoming, n.settings.ReceiveDataLoss, senderFrames)
	s.incoming = appendLoss(s.incoming, n.settings.SendControlLoss, receiverFrames)
	s.outgoing = appendLoss(s.outgoing, n.settings.SendDataLoss, senderFrames)
	s.outgoing = appendLoss(s.outgoing, n.settings.ReceiveControlLoss, receiverFrames)
	return s, nil
}

// The frame types that carry a stream to its receivers, and those that answer it.
const (
	senderFrames   = 1<<wire.TypePad | 1<<wire.TypeData | 1<<wire.TypeSetup
	receiverFrames = 1<<wire.TypeStatus | 1<<wire.TypeNAK
)

// appendLoss adds a rule for c, unless its rate is 0.
func appendLoss(rules []rule, c settings.Loss, typeMask uint64) []rule {
	if c.Rate == 0 {
		return rules
	}
	seed := rand.Int64()
	if c.Seed != nil && *c.Seed != -1 {
		seed = *c.Seed
	}
	return append(rules, random(settings.RandomLoss{Rate: c.Rate, Seed: seed, TypeMask: typeMask}))
}

// Unwrap lets [udp.SecureOf] look through s.
func (s *socket) Unwrap() udp.Socket { return s.Socket }

// Send counts a dropped datagram as sent, as it would be if the network had lost it.
func (s *socket) Send(to netip.AddrPort, datagrams [][]byte) (int, error) {
	start := 0
	for i, data := range datagrams {
		if !slices.ContainsFunc(s.outgoing, func(drop rule) bool { return drop(udp.Datagram{Data: data}) }) {
			continue
		}
		if start < i {
			if n, err := s.Socket.Send(to, datagrams[start:i]); start+n < i || err != nil {
				return start + n, err
			}
		}
		start = i + 1
	}
	if start == len(datagrams) {
		return start, nil
	}
	n, err := s.Socket.Send(to, datagrams[start:])
	return start + n, err
}

func (s *socket) Receive(b *udp.Batch) []udp.Datagram {
	datagrams := s.Socket.Receive(b)
	for _, drop := range s.incoming {
		datagrams = slices.DeleteFunc(datagrams, drop)
	}
	return datagrams
}

func random(c settings.RandomLoss) rule {
	r := rand.New(rand.NewPCG(uint64(c.Seed), 0))
	return func(d udp.Datagram) bool {
		t, ok := wire.TypeOf(d.Data)
		if t == wire.TypeSlice {
			t = wire.TypeData
		}
		return ok && c.TypeMask>>t&1 != 0 && r.Float64() < c.Rate
	}
}

// once drops the data datagrams of one term that hit selects. It keeps a mark for each stream, at
// first the first offset seen and then the end of the last drop, by which hit can spare a resend.
func once(termID int32, hit func(start, end, mark int64) bool) rule {
	marks := map[wire.Stream]int64{}
	return func(d udp.Datagram) bool {
		var data wire.Data
		if t, _ := wire.TypeOf(d.Data); t != wire.TypeData || !wire.ParseData(d.Data, &data) ||
			data.TermID != termID || data.Span == 0 {
			return false
		}
		start := int64(data.TermOffset)
		end := start + int64(len(d.Data))
		if _, seen := marks[data.Stream]; !seen {
			marks[data.Stream] = start
		}
		if !hit(start, end, marks[data.Stream]) {
			return false
		}
		marks[data.Stream] = end
		return true
	}
}

func fixed(c settings.FixedLoss) rule {
	return once(c.TermID, func(start, end, mark int64) bool {
		return mark < int64(c.TermOffset)+int64(c.Length) && start <= mark && mark < end
	})
}

func multiGap(c settings.MultiGapLoss) rule {
	spacing := int64(1) << bits.Len32(uint32(max(c.GapRadix, 1)-1))
	last := int64(c.TotalGaps)*int64(c.GapRadix) + int64(c.GapLength)
	return once(c.TermID, func(start, end, mark int64) bool {
		gap := (end - 1) / spacing * spacing // the last one that starts before the datagram ends
		return start >= mark && start <= last && gap > 0 && start < gap+int64(c.GapLength)
	})
}
