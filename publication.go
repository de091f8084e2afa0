package aeron

import (
	"context"
	"errors"

	"github.com/aeron/aeron/internal/client"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/uri"
)

// Publication publishes messages to a stream. It is safe for any number of
// goroutines. Publications of the same channel and stream id on one driver
// share a session, in which their messages are interleaved.
type Publication struct{ publication }

// ExclusivePublication publishes messages to a session of its own, and is
// faster than a [Publication] for it. One goroutine at a time may publish, and
// finish claims; any may call the other methods.
type ExclusivePublication struct{ publication }

// publication implements what both kinds have in common.
type publication struct {
	record client.Publication
	channel
	waits publicationWaits
}

// AddPublication adds a [Publication].
func (c *Client) AddPublication(ctx context.Context, channel string, streamID int32) (*Publication, error) {
	return await(ctx, func() *Pending[*Publication] { return c.AsyncAddPublication(channel, streamID) })
}

// AddExclusivePublication adds an [ExclusivePublication].
func (c *Client) AddExclusivePublication(ctx context.Context, channel string, streamID int32) (*ExclusivePublication, error) {
	return await(ctx, func() *Pending[*ExclusivePublication] { return c.AsyncAddExclusivePublication(channel, streamID) })
}

// AsyncAddPublication is AddPublication without the wait.
func (c *Client) AsyncAddPublication(channel string, streamID int32) *Pending[*Publication] {
	p := new(Publication)
	return addPublication(c, p, &p.publication, false, channel, streamID)
}

// AsyncAddExclusivePublication is AddExclusivePublication without the wait.
func (c *Client) AsyncAddExclusivePublication(channel string, streamID int32) *Pending[*ExclusivePublication] {
	p := new(ExclusivePublication)
	return addPublication(c, p, &p.publication, true, channel, streamID)
}

func addPublication[T any](c *Client, handle T, p *publication, exclusive bool, channel string, streamID int32) *Pending[T] {
	p.handle = p
	return add(c, handle, &p.channel, "a publication", channel, streamID, func(clean string) *client.Request {
		p.waits.init(c.conductor.Waiters(), p.uri.Media == uri.UDP)
		return c.conductor.AddPublication(&p.record, exclusive, clean, streamID, &p.waits)
	})
}

// Offer publishes a copy of msg, and returns the stream position after it. It
// never blocks or allocates. If the error is [Retryable], try again; any other
// is final, for this message or for the publication.
//
// While several goroutines or processes publish to one session as fast as they
// can, they take turns, so a call may spin for 4 µs.
func (p *publication) Offer(msg []byte) (position int64, err error) {
	return p.record.Writer.Offer(msg)
}

// OfferV is Offer for one message that is gathered from parts.
func (p *publication) OfferV(parts ...[]byte) (position int64, err error) {
	return p.record.Writer.OfferV(0, parts...)
}

// OfferReserved is OfferV with a value for [Header.ReservedValue], such as a
// timestamp or checksum.
func (p *publication) OfferReserved(value int64, parts ...[]byte) (position int64, err error) {
	return p.record.Writer.OfferV(value, parts...)
}

// OfferBatch publishes the first n of msgs, as many as there is room for, and
// returns the position after them. It returns an error only if it has published
// none; offer msgs[n:] again for the rest.
func (p *publication) OfferBatch(msgs [][]byte) (n int, position int64, err error) {
	return p.record.Writer.OfferBatch(msgs)
}

// TryClaim reserves room for a message of at most [Publication.MaxPayloadLength]
// bytes, to be written in place. It fails as Offer does. Subscribers can read no
// further until the claim is committed or aborted.
func (p *publication) TryClaim(length int) (Claim, error) {
	claim, err := p.record.Writer.TryClaim(length)
	return Claim{claim}, err
}

// Claim is a message that is being written in place. Finish it promptly, with
// Commit or Abort. If the value is copied, use only one of the copies. A claim that
// holds up a shared session for the driver's unblock timeout ends its client with
// [ErrClientTimeout].
type Claim struct{ claim logbuf.Claim }

// Bytes returns the message, all zero at first. It is the caller's until the
// claim is finished, even if the publication is closed meanwhile.
func (c *Claim) Bytes() []byte { return c.claim.Bytes() }

// Position returns the stream position after the message.
func (c *Claim) Position() int64 { return c.claim.Position() }

// SetReservedValue sets [Header.ReservedValue].
func (c *Claim) SetReservedValue(v int64) { c.claim.SetReservedValue(v) }

// Commit publishes the message. It fails, publishing nothing, if the
// publication has stopped since the claim, or with [ErrClaimLost].
func (c *Claim) Commit() error { return c.claim.Finish(true) }

// Abort gives the claim up; subscribers skip it. After Commit it does nothing,
// so it can be deferred.
func (c *Claim) Abort() { _ = c.claim.Finish(false) }

// OfferBlock publishes whole frames, such as [Image.BlockPoll] gives, all at
// once. Their headers must be right for this publication's next position, and
// they must fit the rest of the term.
func (p *ExclusivePublication) OfferBlock(block []byte) (position int64, err error) {
	return p.record.Writer.OfferBlock(block)
}

// AppendPadding moves the stream on as a message of length bytes in one frame
// would, and delivers nothing.
func (p *ExclusivePublication) AppendPadding(length int) (position int64, err error) {
	return p.record.Writer.AppendPadding(length)
}

// Revoke closes the publication and takes the stream from its subscribers at
// once, with whatever they have not read. If the driver is too old for that, it
// returns an error and leaves the publication open.
func (p *ExclusivePublication) Revoke() error {
	if err := p.Err(); err != nil {
		return err
	}
	if err := p.client.conductor.Has(client.Revoke); err != nil {
		return err
	}
	p.record.Close(true)
	return nil
}

// Abort closes the publication and ends its stream as failed, so that no
// subscriber takes what it got for the whole. They get every message that was
// accepted, and then their image ends with [ImageAborted]. Upstream's remote
// driver times the image out instead.
//
// A publication of upstream's driver can only be revoked. There Abort first
// calls Flush, which is all that ctx is for, and returns its error or Revoke's.
func (p *ExclusivePublication) Abort(ctx context.Context) error {
	defer p.record.Close(false)
	if err := p.Err(); err != nil || p.record.Abort() {
		return err
	}
	err := p.Flush(ctx)
	return errors.Join(err, p.Revoke())
}

// RemoveDestinationByID removes the destination that has this registration id.
func (p *publication) RemoveDestinationByID(ctx context.Context, id int64) error {
	cmd := command.Command{Type: command.RemoveDestinationByID, RegistrationID: p.OriginalRegistrationID(), DestinationID: id}
	_, err := await(ctx, func() *Pending[int64] { return p.ask("remove a destination", cmd, nil) })
	return err
}

func (p *publication) destination(add bool) command.Command {
	cmd := command.Command{Type: command.RemoveDestination, RegistrationID: p.OriginalRegistrationID()}
	if add {
		cmd.Type = command.AddDestination
	}
	return cmd
}

func (p *publication) statusID() int32 { return p.record.StatusID }

func (p *publication) log() *logbuf.Log { return p.record.Writer.Log() }

// Close removes the publication. The driver still delivers the messages that it
// has accepted.
func (p *publication) Close() error {
	p.record.Close(false)
	return nil
}

// Err returns nil, or why the publication has stopped.
func (p *publication) Err() error { return p.record.Writer.Err() }

// IsConnected reports whether the publication has a subscriber.
func (p *publication) IsConnected() bool { return p.log().Connected() && p.Err() == nil }

// Position returns the stream position after all that has been published.
func (p *publication) Position() int64 { return p.record.Position() }

// PositionLimit returns the position from which offers are refused for now.
func (p *publication) PositionLimit() int64 {
	if limit := p.record.Writer.Limit(); p.Err() == nil {
		return limit
	}
	return p.Position()
}

// LimitCounterID returns the id of the counter that holds PositionLimit.
func (p *publication) LimitCounterID() int32 { return p.record.LimitID }

// AvailableWindow returns how many bytes of the stream may be published before
// offers are refused.
func (p *publication) AvailableWindow() int64 { return max(p.PositionLimit()-p.Position(), 0) }

// RegistrationID returns the publication's id in the driver.
func (p *publication) RegistrationID() int64 { return p.record.ID }

// OriginalRegistrationID returns the id of the first publication of this session.
func (p *publication) OriginalRegistrationID() int64 { return p.log().RegistrationID() }

// SessionID returns the id by which subscribers tell this stream from other publishers'.
func (p *publication) SessionID() int32 { return p.log().SessionID() }

// InitialTermID returns the id of the term that starts at position 0.
func (p *publication) InitialTermID() int32 { return p.log().InitialTermID() }

// TermID returns the id of the term that holds Position.
func (p *publication) TermID() int32 { return p.log().TermID(p.Position()) }

// TermOffset returns the offset of Position in its term.
func (p *publication) TermOffset() int32 { return int32(p.log().TermOffset(p.Position())) }

// TermLength returns the length of each of the log's three terms.
func (p *publication) TermLength() int { return p.log().TermLength() }

// MaxMessageLength returns the length of the longest message.
func (p *publication) MaxMessageLength() int { return p.log().MaxMessage() }

// MaxPayloadLength returns the length of the longest message that is not fragmented.
func (p *publication) MaxPayloadLength() int { return p.record.Writer.MaxPayload() }

// MaxPosition returns the position at which the stream is used up.
func (p *publication) MaxPosition() int64 { return p.log().MaxPosition() }
