package params

import (
	"cmp"
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/settings"
)

// Subscription holds the parameters of a subscription, or of one of its destinations.
type Subscription struct {
	Channel

	SessionID    int32
	HasSessionID bool // if false, it takes every session

	Reliable, Tether, Rejoin, Sparse bool
	Untethered                       Untethered

	Group             string // "true", "false" or "infer"
	GroupTag          *int64 // nil if there is none
	CongestionControl string // "static" or "cubic"
	Window            int    // before the cap at half a term
	NAKDelay          time.Duration
	HasNAKDelay       bool

	hasWindow bool
}

// ParseSubscription reads the channel of a request to add a subscription or a spy.
func ParseSubscription(text string, s *settings.Resolved) (*Subscription, error) {
	sub := new(Subscription)
	if err := sub.read(sub.parse(text, s)); err != nil {
		return nil, err
	}
	return sub, nil
}

func (sub *Subscription) read(r *reader) error {
	s := sub.settings
	if !sub.Spy && !sub.Control.IsZero() && sub.Control.Port == 0 {
		r.fail(command.CodeGeneric, "control has port=0 for subscription")
	}
	sub.SessionID, sub.HasSessionID = number(r, "session-id", int32(0))
	if !sub.HasSessionID && r.uri.Get("session-id") != "" {
		r.fail(command.CodeGeneric, "session-id on a subscription takes a 32-bit integer")
	}
	sub.Reliable = r.flag("reliable", !s.Unreliable)
	sub.Tether = r.flag("tether", !s.Untethered)
	sub.Rejoin = r.flag("rejoin", !s.NoRejoin)
	sub.Sparse = r.flag("sparse", s.Sparse)
	sub.Untethered = sub.untethered(r)

	sub.Group = cmp.Or(r.text("group", command.CodeGeneric), s.ReceiverGroup)
	sub.CongestionControl = cmp.Or(r.text("cc", command.CodeGeneric), s.CongestionControl)
	sub.GroupTag = s.ReceiverGroupTag
	if tag, given := number(r, "gtag", int64(0)); given {
		sub.GroupTag = &tag
	}
	sub.NAKDelay = max(r.duration("nak-delay", s.NAKUnicastDelay), time.Microsecond)
	sub.HasNAKDelay = r.uri.Get("nak-delay") != ""

	window, _ := number(r, "rcv-wnd", 0)
	sub.Window, sub.hasWindow = cmp.Or(window, s.ReceiverWindow), window != 0
	if sub.WindowIsDefault() && sub.HasRcvBuf {
		sub.Window = sub.RcvBuf
	}
	return r.err
}

// WindowIsDefault reports whether neither the channel nor the settings chose the window.
func (sub *Subscription) WindowIsDefault() bool {
	return !sub.hasWindow && sub.settings.WindowFitsBuffer
}

// CheckReceiveBuffer checks that the window fits the receive buffer of the
// endpoint that the subscription will use: the RcvBuf of the channel that opened
// it. A window that neither the channel nor a setting gave is reduced to fit.
func (sub *Subscription) CheckReceiveBuffer(rcvBuf int) error {
	rcvBuf = cmp.Or(rcvBuf, sub.settings.SystemRcvBuf)
	if sub.WindowIsDefault() {
		sub.Window = min(sub.Window, rcvBuf)
	}
	if sub.Window > rcvBuf {
		return sub.errorf(command.CodeGeneric, "Initial window greater than SO_RCVBUF for channel: rcv-wnd=%d so-rcvbuf=%d", sub.Window, rcvBuf)
	}
	return nil
}
