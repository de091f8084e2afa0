package aeron

import (
	"context"
	"fmt"
	"time"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/park"
	"github.com/aeron/aeron/internal/uri"
)

// publicationWaits holds a wait queue for each of a publication's blocking calls.
type publicationWaits struct{ room, window, connection, delivery park.Queue }

func (w *publicationWaits) init(waiters *park.Group, remote bool) {
	for _, queue := range [...]*park.Queue{&w.room, &w.window, &w.connection, &w.delivery} {
		// Each attempt reads the subscribers' positions, which slows them down.
		queue.Init(waiters, 2*time.Microsecond)
		queue.Remote = remote
	}
}

// Notify implements client.Sleeper.
func (w *publicationWaits) Notify() {
	w.room.Notify()
	w.window.Notify()
	w.connection.Notify()
	w.delivery.Notify()
}

// Send is Offer that waits for a subscriber and for room. If ctx ends first, it
// has published nothing. Its error wraps the context's, and also
// [ErrNotConnected] or [ErrBackPressured] if an offer would have met that.
func (p *publication) Send(ctx context.Context, msg []byte) (position int64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, p.unsent(err)
	}
	if position, err = p.record.Writer.Offer(msg); err == nil || !Retryable(err) {
		return position, err
	}
	return p.sendWhenRoom(ctx, msg)
}

// SendV is Send for one message that is gathered from parts.
func (p *publication) SendV(ctx context.Context, parts ...[]byte) (position int64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, p.unsent(err)
	}
	if position, err = p.record.Writer.OfferV(0, parts...); err == nil || !Retryable(err) {
		return position, err
	}
	return p.sendWhenRoom(ctx, parts...)
}

func (p *publication) sendWhenRoom(ctx context.Context, parts ...[]byte) (position int64, err error) {
	try := func() bool {
		position, err = p.record.Writer.OfferV(0, parts...)
		return !Retryable(err)
	}
	arm := func() bool { return p.arm(p.record.Writer.RoomAt()) && err != ErrAdminAction }
	if err := p.waits.room.Wait(ctx, try, arm); err != nil {
		return 0, p.unsent(err)
	}
	return position, err
}

// unsent adds to the error of a Send's context what stands in the way of an offer, if anything does.
func (p *publication) unsent(err error) error {
	if p.IsConnected() && p.AvailableWindow() > 0 {
		return err
	}
	return p.stuck(err)
}

// WaitConnected waits until the publication has a subscriber. If ctx ends
// first, its error also wraps [ErrNotConnected] and says why there is none.
func (p *publication) WaitConnected(ctx context.Context) error {
	try := func() bool { return p.IsConnected() || p.Err() != nil }
	if !try() {
		if err := p.waits.connection.Wait(ctx, try, func() bool { return p.arm(logbuf.NoEndOfStream) }); err != nil {
			return p.stuck(err)
		}
	}
	return p.Err()
}

// Flush waits until the receivers have all that was published before the call:
// until local subscribers have read it, and remote drivers have confirmed it.
// It fails with [ErrNotConnected] if they have gone without it. It fails once with a
// [GapError] for data that a remote receiver missed. If no receiver is left, that
// error also wraps ErrNotConnected.
//
// Upstream's driver does not record what remote drivers have. There Flush infers
// it from their answers, which takes half a second, or up to 7 s if the driver has
// other UDP publications. If it fails after all was sent, it wraps [ErrUnconfirmed].
func (p *publication) Flush(ctx context.Context) error {
	target, known := p.Position(), p.record.KnownMissed.Load()
	var (
		delivered int64
		missed    int64
		rising    bool
		stopped   error
	)
	try := func() bool {
		delivered, rising = p.record.Delivered()
		missed = p.record.Missed()
		delivered = p.log().PastPadding(delivered, target) // padding need not be read
		stopped = p.Err()                                  // read last, because a stopped publication's log may be unmapped
		return stopped != nil || delivered >= target || !rising
	}
	var err error
	if !try() {
		err = p.waits.delivery.Wait(ctx, try, func() bool { return p.arm(target) })
	}
	switch {
	case stopped != nil:
		return stopped
	case delivered >= target && missed > known:
		p.record.KnownMissed.CompareAndSwap(known, missed)
		gap := &GapError{SessionID: p.log().SessionID(), Bytes: missed - known}
		if !p.IsConnected() {
			return fmt.Errorf("%w: %w", gap, p.cause())
		}
		return gap
	case delivered >= target:
		return nil
	case p.record.Unconfirmed(target):
		if err == nil {
			err = p.cause()
		}
		return fmt.Errorf("%w: the last %d bytes: %w", ErrUnconfirmed, target-delivered, err)
	case err != nil:
		err = p.stuck(err)
	default:
		err = p.cause()
	}
	return fmt.Errorf("%d bytes are not delivered: %w", target-max(delivered, 0), err)
}

// arm registers for a wake-up when the consumers reach position or the connection
// changes, and reports whether one is sure to come.
func (p *publication) arm(position int64) bool {
	slot := p.client.conductor.Slot()
	if slot == bell.None {
		return false
	}
	p.log().Writers().Arm(slot, position)
	return !p.log().ForeignConsumer()
}

// stuck adds to a context's error what the publication was waiting for.
func (p *publication) stuck(err error) error { return fmt.Errorf("%w: %w", err, p.cause()) }

// cause returns why the publication cannot make progress.
func (p *publication) cause() error {
	if err := p.Err(); err != nil {
		return err
	}
	if b := p.log().Blocker(); b.ClientID != 0 {
		return fmt.Errorf("%w: %v; %s", ErrBackPressured, b, b.Remedy())
	}
	cause, reason := ErrNotConnected, p.log().Reason()
	if p.IsConnected() {
		cause = ErrBackPressured
	}
	switch trouble := p.log().Trouble(); {
	case trouble.Explains(reason):
		return fmt.Errorf("%w: %v; %s", cause, trouble, trouble.Remedy())
	case cause == ErrBackPressured:
		if reason != logbuf.ReasonNoSpace {
			return cause
		}
	case reason == logbuf.ReasonRejected && p.record.Complaint() != "":
		return fmt.Errorf("%w: %v: %q", cause, reason, p.record.Complaint())
	case reason == logbuf.ReasonNone && p.uri.Media == uri.IPC:
		reason = logbuf.ReasonNoSubscriber
	case reason == logbuf.ReasonNone:
		return cause
	}
	return fmt.Errorf("%w: %v; %s", cause, reason, reason.Remedy())
}
