package archive

import "github.com/aeron/aeron"

// Claim is a message of a [Publication] that is being written in place. Nothing else is published
// until it is finished, with Commit or Abort. If the value is copied, use only one of the copies.
type Claim struct {
	claim       aeron.Claim
	publication *Publication // nil once finished
	session     *session
}

// TryClaim reserves room for a message that fits one frame, to be written in place. It fails as [Publication.Offer] does.
func (p *Publication) TryClaim(length int) (Claim, error) {
	s, err := p.tryBegin()
	if err != nil {
		return Claim{}, err
	}
	claim, err := s.pub.TryClaim(length)
	if err != nil {
		p.sending.release()
		return Claim{}, p.refusal(s, err)
	}
	return Claim{claim, p, s}, nil
}

// Bytes returns the message, all zero at first. It is the caller's until the claim is finished.
func (c *Claim) Bytes() []byte { return c.claim.Bytes() }

// Position returns the stream position after the message.
func (c *Claim) Position() int64 { return c.claim.Position() }

// Commit publishes the message. If the archive or the driver has gone since
// the claim, it publishes nothing and fails with [aeron.ErrNotConnected]: claim again.
func (c *Claim) Commit() error {
	p := c.publication
	if p == nil {
		return aeron.ErrClaimLost
	}
	c.publication = nil
	defer p.sending.release()
	p.claimed = append(p.claimed[:0], c.claim.Bytes()...)
	if err := c.claim.Commit(); err != nil {
		return p.refusal(c.session, err)
	}
	p.keep(p.claimed, c.claim.Position())
	return nil
}

// Abort gives the claim up; subscribers skip it. After Commit it does nothing, so it can be deferred.
func (c *Claim) Abort() {
	if p := c.publication; p != nil {
		c.publication = nil
		c.claim.Abort()
		p.sending.release()
	}
}
