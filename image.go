package aeron

import (
	"context"
	"errors"
	"io"
	"math"
	"sync/atomic"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/client"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/uri"
)

// Image is one publisher's stream, as a subscription sees it. It is safe for
// any goroutines; while one polls it, the others find nothing.
type Image struct {
	reader       *logbuf.Reader
	record       *client.Image
	subscription *Subscription
	ending       atomic.Pointer[ending]
	lapped       atomic.Bool // the log has been reused under the reader, and the driver's word of that is on its way
	successor    *Image      // the rejoined image of the same log, which is not read until this one's handler returns
}

// ending is a copy of the log's state when the image ended, because the log is unmapped afterwards.
type ending struct {
	reason    ImageReason
	position  int64 // the end-of-stream position, or logbuf.NoEndOfStream
	published int64 // the publisher's position; 0 for a remote one
	revoked   bool
	unread    bool // the log held more than had been read
}

// ImageReason says why an image is no longer available.
type ImageReason int

// The reasons. Upstream's driver records less than ours, so there a dead
// publisher is ImageEndOfStream, and some causes are ImageWithdrawn.
const (
	ImageAvailable     ImageReason = iota // it has not ended
	ImageEndOfStream                      // the publisher closed
	ImagePublisherDied                    // the publisher's process died or stalled
	ImageRevoked                          // the publisher revoked the stream
	ImageTimedOut                         // the remote sender fell silent
	ImageRejected                         // a subscriber rejected the image
	ImageTooSlow                          // this untethered subscriber fell behind; it may rejoin
	ImageWithdrawn                        // the driver gave no reason
	ImageClosed                           // the subscription or its client was closed
	ImageClientLost                       // the client lost its driver: see [Client.Err]
	ImageAborted                          // the publisher ended the stream as failed: see [ExclusivePublication.Abort]
)

var imageReasons = [...]string{
	"available", "end of stream", "publisher died", "revoked", "timed out", "rejected", "subscriber too slow",
	"withdrawn by the driver", "closed", "client lost", "aborted by the publisher",
}

// String describes the reason.
func (r ImageReason) String() string {
	if uint(r) >= uint(len(imageReasons)) {
		return "unknown"
	}
	return imageReasons[r]
}

// end records why the image ends: cause if its subscription has stopped, or else
// what the driver left in the log.
func (img *Image) end(cause error) {
	l := img.reader.Log()
	e := &ending{position: l.EndOfStream(), revoked: l.Revoked()}
	if !img.remote() { // the log of a remote stream does not show how far the publisher has come
		e.published = l.ProducerPosition()
	}
	e.unread = img.reader.Ready() || e.published > img.Position()
	switch {
	case errors.Is(cause, ErrClosed):
		e.reason = ImageClosed
	case cause != nil:
		e.reason = ImageClientLost
	case e.revoked:
		e.reason = ImageRevoked
	case l.Aborted():
		e.reason = ImageAborted
	case l.Reason() == logbuf.ReasonPublisherDied:
		e.reason = ImagePublisherDied
	case l.Reason() == logbuf.ReasonRejected:
		e.reason = ImageRejected
	case l.Reason() == logbuf.ReasonTimedOut:
		e.reason = ImageTimedOut
	case img.Position() >= e.position:
		e.reason = ImageEndOfStream
	case img.reader.Ready(), e.unread && (img.subscription.untethered() || img.reader.CutOff()):
		e.reason = ImageTooSlow // the driver has no other reason to withdraw an image with unread data
	default:
		e.reason = ImageWithdrawn
	}
	img.ending.Store(e)
}

// Poll is [Subscription.Poll] for this image alone. Once the image has ended,
// it fails with [ErrClosed] or the subscription's error.
func (img *Image) Poll(handler FragmentHandler, limit int) (int, error) {
	return img.poll(handler, nil, limit, math.MaxInt64)
}

// ControlledPoll is [Subscription.ControlledPoll] for this image alone.
func (img *Image) ControlledPoll(handler ControlledFragmentHandler, limit int) (int, error) {
	return img.poll(nil, handler, limit, math.MaxInt64)
}

// BoundedPoll is Poll for the fragments that start below limitPosition.
func (img *Image) BoundedPoll(handler FragmentHandler, limitPosition int64, limit int) (int, error) {
	return img.poll(handler, nil, limit, limitPosition)
}

// BoundedControlledPoll is ControlledPoll for the fragments that start below limitPosition.
func (img *Image) BoundedControlledPoll(handler ControlledFragmentHandler, limitPosition int64, limit int) (int, error) {
	return img.poll(nil, handler, limit, limitPosition)
}

func (img *Image) poll(plain FragmentHandler, controlled ControlledFragmentHandler, limit int, bound int64) (int, error) {
	if !img.reader.Ready() || img.reader.Stopped() {
		return 0, img.over()
	}
	n, err := img.read(plain, controlled, limit, bound)
	return n, img.explain(err, nil)
}

func (img *Image) read(plain FragmentHandler, controlled ControlledFragmentHandler, limit int, bound int64) (int, error) {
	return logbuf.Poll(img.reader, logbuf.As[Header](&img.reader.Frame), plain, controlled, limit, bound)
}

// BlockPoll passes handler one run of whole frames, headers included, of at most
// limit bytes, and returns its length. Padding ends a run; padding at the start
// is a run of its own, whatever the limit. A first frame that is over the limit
// gives 0.
func (img *Image) BlockPoll(handler BlockHandler, limit int) (int, error) {
	if !img.reader.Ready() || img.reader.Stopped() {
		return 0, img.over()
	}
	n, err := img.reader.BlockPoll(handler, limit)
	return n, img.explain(err, nil)
}

// Wait sleeps until a poll of the image would find a frame. At the end of the stream it returns [io.EOF].
// If the image has ended in another way and has nothing left to deliver, it fails as a poll does.
func (img *Image) Wait(ctx context.Context) error {
	try := func() bool { return img.readable() || img.IsClosed() || img.IsEndOfStream() }
	if !try() {
		if err := img.record.Data.Wait(ctx, try, img.arm); err != nil {
			return err
		}
	}
	if img.readable() {
		return nil
	}
	if img.IsEndOfStream() {
		return io.EOF
	}
	return img.over()
}

// arm registers for a wake-up, and reports whether new data is sure to cause one.
func (img *Image) arm() bool {
	slot, l := img.subscription.client.conductor.Slot(), img.reader.Log()
	if slot == bell.None {
		return false
	}
	l.Readers().Arm(slot, 0)
	// If another goroutine is reading the image, data that it leaves unread causes no wake-up.
	return !l.ForeignPublisher() && !img.reader.Busy()
}

// readable reports whether the image has a frame that can be delivered.
func (img *Image) readable() bool {
	return img.reader.Ready() && !img.reader.Stopped() && !img.lapped.Load()
}

// over returns the error for a poll that has found nothing.
func (img *Image) over() error {
	if img.ending.Load() == nil {
		return nil
	}
	if err := img.subscription.Err(); err != nil {
		return err
	}
	return ErrClosed
}

// explain returns the reader's failure, or otherwise if there is none to report. A log that looks
// damaged is expected once the driver has dropped this subscriber, and a gap will be reported for it.
func (img *Image) explain(failure, otherwise error) error {
	if failure == nil || failure != ErrOverwritten && img.cutOff() {
		return otherwise
	}
	return failure
}

func (img *Image) cutOff() bool {
	if img.remote() { // its log does not show how far the stream has moved on
		return !img.record.Held() || img.subscription.untethered()
	}
	return !img.record.Held() || img.reader.CutOff()
}

func (img *Image) remote() bool { return img.SourceIdentity() != "aeron:ipc" }

// Reject has the driver drop the image for all its subscribers, and tell the
// publisher the reason, which has at most 1,023 bytes. The image may come back
// after some seconds.
func (img *Image) Reject(ctx context.Context, reason string) error {
	s, err := img.subscription, img.over()
	if err == nil && s.uri.Media == uri.IPC {
		err = s.client.conductor.Has(client.RejectIPC)
	}
	cmd := command.Command{Type: command.RejectImage, RegistrationID: img.record.ID, Position: img.Position(), Reason: reason}
	_, err = await(ctx, func() *Pending[int64] { return s.ask("reject an image", cmd, err) })
	return err
}

// Reason returns why the image has ended, or [ImageAvailable].
func (img *Image) Reason() ImageReason {
	if e := img.ending.Load(); e != nil {
		return e.reason
	}
	return ImageAvailable
}

// IsClosed reports whether the image has ended.
func (img *Image) IsClosed() bool { return img.Reason() != ImageAvailable }

// EndOfStreamPosition returns where the publisher ended the stream, or
// math.MaxInt64 if it has not.
func (img *Image) EndOfStreamPosition() int64 {
	position := img.reader.Log().EndOfStream()
	if e := img.ending.Load(); e != nil {
		return e.position
	}
	return position
}

// IsEndOfStream reports whether the publisher has ended the stream and all of it has been read.
func (img *Image) IsEndOfStream() bool { return img.Position() >= img.EndOfStreamPosition() }

// IsPublicationRevoked reports whether the publisher has revoked the stream.
func (img *Image) IsPublicationRevoked() bool {
	revoked := img.reader.Log().Revoked()
	if e := img.ending.Load(); e != nil {
		return e.revoked
	}
	return revoked
}

// ActiveTransportCount returns how many network paths have fed the image lately.
func (img *Image) ActiveTransportCount() int {
	if n := img.reader.Log().ActiveTransports(); !img.IsClosed() {
		return n
	}
	return 0
}

// Position returns how far the stream has been read.
func (img *Image) Position() int64 { return img.reader.Position() }

// JoinPosition returns where the subscription started to read.
func (img *Image) JoinPosition() int64 { return img.reader.JoinPosition() }

// SessionID returns the publisher's session id.
func (img *Image) SessionID() int32 { return img.reader.Log().SessionID() }

// CorrelationID returns the image's id in the driver, which a response
// publication takes as its response-correlation-id.
func (img *Image) CorrelationID() int64 { return img.record.ID }

// SourceIdentity returns the sender's address, or "aeron:ipc".
func (img *Image) SourceIdentity() string { return img.record.Source }

// PositionCounterID returns the id of the counter that holds Position.
func (img *Image) PositionCounterID() int32 { return img.record.PositionID }

// InitialTermID returns the id of the term that starts at position 0.
func (img *Image) InitialTermID() int32 { return img.reader.Log().InitialTermID() }

// TermLength returns the length of each of the log's three terms.
func (img *Image) TermLength() int { return img.reader.Log().TermLength() }

// MTU returns the length of the longest frame.
func (img *Image) MTU() int { return img.reader.Log().MTU() }

// Subscription returns the subscription that the image belongs to.
func (img *Image) Subscription() *Subscription { return img.subscription }
