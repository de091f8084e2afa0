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
	w      *Writer
	f      *header
	length int // 0 once finished
	end    int64
}

// TryClaim reserves one frame with a payload of n bytes.
func (w *Writer) TryClaim(n int) (Claim, error) {
	if uint(n) > uint(w.maxPayload) {
		return w.badClaim(n)
	}
	w.countClaim(1) // first, so that whoever has called Stop sees it if the claim succeeds
	f, end, taken := w.reserveQuickly(align(HeaderLength+n), false)
	if f == nil {
		return w.claimSlowly(n, taken)
	}
	if n > FrameAlignment && w.selfCleaning {
		return Claim{w, f, HeaderLength + n, end}.blanked()
	}
	return Claim{w, f, HeaderLength + n, end}, nil
}

func (w *Writer) claimSlowly(n int, taken place) (Claim, error) {
	f, end, err := w.reserveSlowly(align(HeaderLength+n), taken)
	if err != nil {
		w.countClaim(-1)
		return Claim{}, err
	}
	return Claim{w, f, HeaderLength + n, end}.blanked()
}

// blanked clears what an exclusive writer's reservation has left of an earlier lap.
//
//go:noinline
func (c Claim) blanked() (Claim, error) {
	clear(c.Bytes())
	return c, nil
}

func (w *Writer) countClaim(delta int64) {
	if w.exclusive {
		w.claims.Store(w.claims.Load() + delta)
	} else {
		w.claims.Add(delta)
	}
}

func (w *Writer) badClaim(n int) (Claim, error) {
	if n < 0 {
		return Claim{}, fmt.Errorf("aeron: cannot claim %d bytes", n)
	}
	return Claim{}, fmt.Errorf("%w: a claim of %d bytes, and a frame carries at most %d; use Offer, or a larger mtu",
		ErrMessageTooLong, n, w.maxPayload)
}

// Bytes returns the payload, or nil once the claim is finished.
func (c *Claim) Bytes() []byte {
	if c.length == 0 {
		return nil
	}
	return c.f.bytes(HeaderLength, c.length-HeaderLength)
}

// Position returns the position after the frame.
func (c *Claim) Position() int64 { return c.end }

// SetReservedValue sets the header's reserved value.
func (c *Claim) SetReservedValue(v int64) {
	if c.length != 0 {
		c.f.reserved = v
		runtime.KeepAlive(c.w)
	}
}

// Finish commits the frame as data if keep is set, or else as padding. It
// returns an error unless it did as asked.
func (c *Claim) Finish(keep bool) error {
	w, f, length := c.w, c.f, c.length
	if length == 0 {
		return ErrClaimLost
	}
	c.length = 0
	if f.head.Load() != w.mark.with(-align(length)) || w.stopped.Load() != nil {
		return w.abandon(f, length)
	}
	h := paddingHead
	if keep {
		h = wholeHead
	}
	w.commit(f, h, length)
	w.countClaim(-1)
	if w.watched() {
		_, err := w.wake(c.end)
		return err
	}
	return nil
}

// abandon ends a claim that has outlived its writer, or its place in the log.
func (w *Writer) abandon(f *header, length int) error {
	if f.head.Load() == w.mark.with(-align(length)) {
		w.commit(f, paddingHead, length)
		w.wakeReaders()
	}
	w.countClaim(-1)
	return cmp.Or(w.Err(), ErrClaimLost)
}
