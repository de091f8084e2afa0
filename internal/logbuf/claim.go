package logbuf

import (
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
	if uint(n) > uint(w.maxPayload) {
		return Claim{}, w.badClaim(n)
	}
	length := HeaderLength + n
	space := align(length)
	// Counted first, so that whoever has called Stop sees it if the claim succeeds.
	w.countClaim(1)
	f, end, err := w.reserve(space)
	if err != nil {
		w.countClaim(-1)
		return Claim{}, err
	}
	return Claim{w, f, length, end}, nil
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
	h, err := wholeHead, w.Err()
	if !keep || err != nil {
		h = paddingHead
	}
	if f.head.Load() == wholeHead.with(-align(c.length)) && f.termID() == w.log.TermID(c.end-1) {
		w.commit(f, h, c.length)
		w.published(0)
	} else if err == nil {
		err = ErrClaimLost
	}
	w.countClaim(-1)
	return err
}
