package wire

// tallyMark is the top byte of an RTT's Delay that holds a Tally. No real delay is that long.
const tallyMark = 0x47

// Tally is our extension of a sender's RTT probe and of the answer to it. It lies in the probe's Delay,
// which upstream ignores, and only a probe with a tally is answered with one.
type Tally struct {
	// Bytes counts the stream's data datagrams, repairs included, modulo 2^32: in a probe those that
	// were sent, and in an answer those of them that the image has not received.
	Bytes uint32

	// Transit is the window that a probe's sender needs for the length of the path. It travels in whole KiB.
	Transit uint32
}

// Delay returns the value of RTT.Delay that holds t.
func (t Tally) Delay() int64 { return tallyMark<<56 | int64(t.Transit>>10)<<32 | int64(t.Bytes) }

// Tally returns the frame's tally, if it has one.
func (r RTT) Tally() (Tally, bool) {
	return Tally{Bytes: uint32(r.Delay), Transit: uint32(r.Delay>>32) << 10}, r.Delay>>56 == tallyMark
}
