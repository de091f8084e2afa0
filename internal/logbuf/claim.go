package logbuf

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
)

// ErrClaimLost is returned when a claim is finished twice, or too late.
var ErrClaimLost = errors.New("aeron: the claim was already finished, or was held past the driver's unblock timeout")

// Claim is a frame that its holder fills in place. It has no more than four
// fields, so that it travels in registers.
type Claim struct {
	w      *Writer // nil once finished
	f      *header
	length int
	end    int64
}

// TryClaim reserves one frame with a payload of n bytes.
func (w *Writer) TryClaim(n int) (Claim, error) {
	length, at := HeaderLength+n, place(w.tail.Load())
	space := align(length)
	if uint(n) > uint(w.maxPayload) || !w.hasRoom(at, space) || !w.belowLimit(at) {
		return w.claim(n)
	}
	// Counted first, so that whoever has called Stop sees it if the claim succeeds.
	w.claims.Store(w.claims.Load() + 1)
	if !w.take(at, space) {
		w.tail.Store(int64(at))
		w.claims.Store(w.claims.Load() - 1)
		return w.claim(n)
	}
	return Claim{w, w.open(at, space), length, w.start + int64(at.offset()+space)}, nil
}

// claim is TryClaim without the exclusive writer's short cut.
func (w *Writer) claim(n int) (Claim, error) {
	if uint(n) > uint(w.maxPayload) {
		return Claim{}, w.badClaim(n)
	}
	w.countClaim(1)
	f, end, err := w.reserve(align(HeaderLength + n))
	if err != nil {
		w.countClaim(-1)
		return Claim{}, err
	}
	return Claim{w, f, HeaderLength + n, end}, nil
}

func (w *Writer) countClaim(delta int64) {
	if w.exclusive {
		w.claims.Store(w.claims.Load() + delta)
	} else {
		w.claims.Add(delta)
	}
}

func (w *Writer) badClaim(n int) error {
	if n < 0 {
		return fmt.Errorf("aeron: cannot claim %d bytes", n)
	}
	return fmt.Errorf("%w: a claim of %d bytes, and a frame carries at most %d; use Offer, or a larger mtu",
		ErrMessageTooLong, n, w.maxPayload)
}

// Bytes returns the payload, or nil once the claim is finished.
func (c *Claim) Bytes() []byte {
	if c.w == nil {
		return nil
	}
	return c.f.bytes(HeaderLength, c.length-HeaderLength)
}

// Position returns the position after the frame.
func (c *Claim) Position() int64 { return c.end }

// SetReservedValue sets the header's reserved value.
func (c *Claim) SetReservedValue(v int64) {
	if c.w != nil {
		c.f.reserved = v
		runtime.KeepAlive(c.w)
	}
}

// Finish commits the frame as data if keep is set, or else as padding. It
// returns an error unless it did as asked.
func (c *Claim) Finish(keep bool) error {
	w, f := c.w, c.f
	if w == nil {
		return ErrClaimLost
	}
	c.w = nil
	if f.head.Load() != wholeHead.with(-align(c.length)) || w.stopped.Load() != nil {
		return w.abandon(f, c.length)
	}
	h := paddingHead
	if keep {
		h = wholeHead
	}
	w.commit(f, h, c.length)
	w.countClaim(-1)
	w.published(0)
	return nil
}

// abandon ends a claim that has outlived its writer, or its place in the log.
func (w *Writer) abandon(f *header, length int) error {
	if f.head.Load() == wholeHead.with(-align(length)) {
		w.commit(f, paddingHead, length)
		w.wake(0)
	}
	w.countClaim(-1)
	return cmp.Or(w.Err(), ErrClaimLost)
}
