package params

import (
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/settings"
)

// ParseSendDestination reads the channel of a publication's destination.
func ParseSendDestination(text string, s *settings.Resolved) (*Channel, error) {
	c := new(Channel)
	r := c.parse(text, s)
	switch {
	case c.Spy:
		return nil, c.errorf(command.CodeInvalidChannel, "Aeron spies are invalid as send destinations")
	case c.Endpoint.IsZero():
		r.fail(command.CodeGeneric, "a send destination must be UDP with an endpoint")
	case c.Endpoint.Port == 0:
		r.fail(command.CodeGeneric, "endpoint has port=0 for send destination")
	}
	if c.checkDestination(r); r.err != nil {
		return nil, r.err
	}
	return c, nil
}

// ParseReceiveDestination reads the channel of a subscription's destination,
// which may be UDP, IPC or a spy.
func ParseReceiveDestination(text string, s *settings.Resolved) (*Subscription, error) {
	sub := new(Subscription)
	r := sub.parse(text, s)
	if !sub.IPC && !sub.Spy {
		sub.checkDestination(r)
	}
	if err := sub.read(r); err != nil {
		return nil, err
	}
	return sub, nil
}

// checkDestination refuses the keys that only the parent channel may set.
func (c *Channel) checkDestination(r *reader) {
	for _, key := range []string{"mtu", "rcv-wnd", "so-rcvbuf", "so-sndbuf", "response-correlation-id"} {
		if r.uri.Get(key) != "" {
			r.fail(command.CodeInvalidChannel, "destinations must not contain the key: %s", key)
		}
	}
	if c.Mode == ModeResponse {
		r.fail(command.CodeInvalidChannel, "destinations may not specify control-mode=response")
	}
}
