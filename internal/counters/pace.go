package counters

import "time"

// Offsets in the value record of a TypeSenderBackPressure counter, where upstream keeps nothing.
const (
	roundTripOffset = 32
	rateOffset      = 40
	repairedOffset  = 48
	startOffset     = 56
)

// Pace is what our sender knows of a UDP stream's path. Upstream's leaves it zero.
type Pace struct {
	RoundTrip time.Duration // zero until it has been measured
	Rate      int64         // the pacing rate in bytes a second, or zero if the path has shown no limit
	Repaired  int64         // bytes that were sent again
	Start     int64         // the position at which sending began
}

// SetPace stores p in a TypeSenderBackPressure counter. The caller must be the counter's only writer.
func (c Counter) SetPace(p Pace) {
	r := c.Record()
	r.StoreInt64(roundTripOffset, int64(p.RoundTrip))
	r.StoreInt64(rateOffset, p.Rate)
	r.StoreInt64(repairedOffset, p.Repaired)
	r.StoreInt64(startOffset, p.Start)
}

// Pace returns what SetPace stored. Its fields may come from different calls.
func (c Counter) Pace() Pace {
	r := c.Record()
	return Pace{
		RoundTrip: time.Duration(r.LoadInt64(roundTripOffset)), Rate: r.LoadInt64(rateOffset),
		Repaired: r.LoadInt64(repairedOffset), Start: r.LoadInt64(startOffset),
	}
}
