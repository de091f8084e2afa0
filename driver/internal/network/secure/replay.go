package secure

const (
	windowWords = 128

	// windowLength is how far a datagram may be overtaken and still be accepted. One word is
	// spare, so that the ring can advance a word at a time.
	windowLength = (windowWords - 1) * 64
)

// replayWindow remembers which recent datagram numbers have been accepted.
type replayWindow struct {
	floor uint64 // the lowest number that can still be accepted
	next  uint64 // one more than the highest that has been
	seen  [windowWords]uint64
}

func (w *replayWindow) fresh(number uint64) bool {
	return number >= w.next || number >= w.floor && w.seen[number/64%windowWords]>>(number%64)&1 == 0
}

// mark records a fresh number.
func (w *replayWindow) mark(number uint64) {
	if number >= w.next {
		first := (w.next + 63) / 64 // the first word that is not yet in use
		for word := first; word <= number/64 && word < first+windowWords; word++ {
			w.seen[word%windowWords] = 0
		}
		if w.next = number + 1; w.next > w.floor+windowLength {
			w.floor = w.next - windowLength
		}
	}
	w.seen[number/64%windowWords] |= 1 << (number % 64)
}
