package inject

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/wire"
)

const length = 1024

func data(termID, offset int32) udp.Datagram {
	b := wire.Data{TermID: termID, TermOffset: offset}.AppendHeartbeat(nil)
	binary.LittleEndian.PutUint32(b, length)
	return udp.Datagram{Data: append(b, make([]byte, length-len(b))...)}
}

// dropped sends the first 16 datagrams of a term, and returns which of them were dropped.
func dropped(drop rule, termID int32) (indexes []int32) {
	for i := range int32(16) {
		if drop(data(termID, i*length)) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func TestPlannedLossHitsOnlyTheFirstTransmission(t *testing.T) {
	for name, c := range map[string]struct {
		rule rule
		want []int32
	}{
		"fixed":     {fixed(settings.FixedLoss{TermID: 5, TermOffset: 100, Length: 2000}), []int32{0, 1, 2}},
		"multi-gap": {multiGap(settings.MultiGapLoss{TermID: 5, GapRadix: 4096, GapLength: 1100, TotalGaps: 2}), []int32{4, 5, 8, 9}},
	} {
		other, first, again := dropped(c.rule, 4), dropped(c.rule, 5), dropped(c.rule, 5)
		if other != nil || !slices.Equal(first, c.want) || again != nil {
			t.Errorf("%s dropped %v of another term, then %v, then %v", name, other, first, again)
		}
	}
}

func TestRandomLossKeepsToItsRateAndTypes(t *testing.T) {
	drop, n := random(settings.RandomLoss{Rate: 0.25, Seed: 1, TypeMask: 1 << wire.TypeData}), 0
	for range 1000 {
		if drop(data(0, 0)) {
			n++
		}
		if drop(udp.Datagram{Data: wire.NAK{}.Append(nil)}) {
			t.Fatal("dropped a NAK")
		}
	}
	if n < 200 || n > 300 {
		t.Fatalf("dropped %d of 1000", n)
	}
}

func TestNoLossLeavesTheNetworkAlone(t *testing.T) {
	if Wrap(udp.System, &settings.Resolved{}) != udp.System {
		t.Fatal("wrapped")
	}
}

// echo is a network of one socket, which receives what it has sent and holds up to room datagrams.
type echo struct {
	udp.Socket
	queue []udp.Datagram
	room  int
}

func (e *echo) Open(udp.Options) (udp.Socket, error) { return e, nil }
func (e *echo) Receive(*udp.Batch) []udp.Datagram    { return slices.Clone(e.queue) }

func (e *echo) Send(_ netip.AddrPort, datagrams [][]byte) (int, error) {
	n := min(len(datagrams), e.room-len(e.queue))
	for _, d := range datagrams[:n] {
		e.queue = append(e.queue, udp.Datagram{Data: d})
	}
	return n, nil
}

func TestEachLossDropsItsOwnFramesInItsOwnDirection(t *testing.T) {
	all, frame, nak := settings.Loss{Rate: 1}, data(0, 0).Data, wire.NAK{}.Append(nil)
	for name, c := range map[string]struct {
		config                        settings.Config
		room, sent, onWire, delivered int
	}{
		"send data":       {settings.Config{SendDataLoss: all}, 9, 5, 2, 2},
		"receive control": {settings.Config{ReceiveControlLoss: all}, 9, 5, 3, 3},
		"receive data":    {settings.Config{ReceiveDataLoss: all}, 9, 5, 5, 2},
		"send control":    {settings.Config{SendControlLoss: all}, 9, 5, 5, 3},
		"a full socket":   {settings.Config{SendDataLoss: all}, 1, 3, 1, 1},
	} {
		network := &echo{room: c.room}
		s, _ := Wrap(network, &settings.Resolved{Config: c.config}).Open(udp.Options{})
		sent, err := s.Send(netip.AddrPort{}, [][]byte{frame, nak, frame, nak, frame})
		if delivered := len(s.Receive(nil)); err != nil || sent != c.sent || len(network.queue) != c.onWire || delivered != c.delivered {
			t.Errorf("%s: %d sent, %d on the wire, %d delivered, %v", name, sent, len(network.queue), delivered, err)
		}
	}
}
