package netpub

import (
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/send/slicing"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

const (
	// beaconInterval is the longest that a group gets nothing but slices. Upstream's receivers ignore
	// those, so they need a heartbeat to learn that the stream exists.
	beaconInterval = 10 * time.Millisecond

	// joinPeriods is for how many status message periods a receiver that may be joining is waited for
	// before slices are sent again.
	joinPeriods = 2
)

// slicer decides whether data travels as whole frames or as slices.
type slicer struct {
	datagramLength int        // the longest to send, if the receivers take slices
	wholeUntil     clock.Mono // a receiver that does not take slices may be listening until then
	joiningUntil   clock.Mono // a receiver that has not said whether it does may be joining until then
	beaconAt       clock.Mono
}

// DatagramLength returns the length of the longest data datagram, while TakesSlices holds. It starts
// as the log's MTU.
func (p *Publication) DatagramLength() int { return p.datagramLength }

// SetDatagramLength changes DatagramLength, for new data and repairs alike, so that longer frames span
// datagrams. The length is rounded down to a multiple of 32, and kept between wire.MinSlice and the MTU.
func (p *Publication) SetDatagramLength(length int) {
	p.datagramLength = min(max(length&^(wire.DataHeaderLength-1), wire.MinSlice), p.log.MTU())
}

// TakesSlices reports whether every receiver that has answered takes slices. Otherwise datagrams hold
// whole frames, and are as long as the MTU allows.
func (p *Publication) TakesSlices(now clock.Mono) bool { return p.answered && now >= p.wholeUntil }

// noteReceiver learns from a status message whether its sender takes slices.
func (p *Publication) noteReceiver(s *wire.Status, now clock.Mono) {
	switch {
	case s.WantsSetup && s.Exact():
		// One of this module's receivers says what it takes only once it has an image.
		if p.answered {
			p.awaitJoiner(now)
		}
	case !s.Image.TakesSlices:
		p.wholeUntil = now.Add(max(p.env.Settings.ConnectionTimeout, p.config.FlowControl.ReceiverTimeout))
	}
}

func (p *Publication) awaitJoiner(now clock.Mono) {
	p.joiningUntil = now.Add(joinPeriods * p.env.Settings.StatusMessageTimeout)
}

// wantsSlices reports whether datagrams of whole frames are to be sent as slices. A repair is sliced only
// if it would not get through otherwise, so that each of its datagrams is of use by itself.
func (p *Publication) wantsSlices(datagrams [][]byte, repair bool, now clock.Mono) bool {
	if !p.TakesSlices(now) {
		return false
	}
	if p.datagramLength < p.log.MTU() && slices.ContainsFunc(datagrams, func(d []byte) bool { return len(d) > p.datagramLength }) {
		return true
	}
	return !repair && now >= p.joiningUntil && slicing.Pays(datagrams)
}

// sent describes what sendData has sent.
type sent struct {
	frames int64 // bytes of the frames that went in full
	all    bool
	sliced bool
}

// sendData sends the datagrams that cut has made from position on, as they are or as slices.
func (p *Publication) sendData(position int64, datagrams [][]byte, repair bool, now clock.Mono) sent {
	var edition uint32
	if stamp := p.config.Stamp; stamp.On() {
		ns := p.env.EpochNano()
		for _, d := range datagrams {
			stamp.Apply(d, ns)
		}
		edition = uint32(ns)
	}
	out, sliced := datagrams, p.wantsSlices(datagrams, repair, now)
	if sliced {
		offset := p.log.TermOffset(position)
		out = p.env.slices.Cut(wire.SliceHeader{
			Stream: p.config.Stream, TermID: p.log.TermID(position), TermOffset: int32(offset), Edition: edition,
		}, p.log.Term(position)[offset:][:totalLength(datagrams)], p.datagramLength)
	}
	n := p.path.Send(out, now)
	bytes := totalLength(out[:n])
	result := sent{frames: int64(bytes), all: n == len(out), sliced: sliced}
	if sliced {
		result.frames = int64(p.env.slices.Whole(n))
	}
	if result.all {
		n = max(n, len(datagrams)) // pacing tells from the count whether its allowance was used up
	}
	if p.pace.Sent(n, bytes, now) {
		p.sendProbe(now)
	}
	return result
}

func totalLength(datagrams [][]byte) (bytes int) {
	for _, d := range datagrams {
		bytes += len(d)
	}
	return bytes
}

// sendBeacon follows slices of new data with a heartbeat, if a group is due one.
func (p *Publication) sendBeacon(now clock.Mono) {
	if p.config.Group && now >= p.beaconAt {
		p.beaconAt = now.Add(beaconInterval)
		p.sendHeartbeat(now)
	}
}
