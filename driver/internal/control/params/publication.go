package params

import (
	"cmp"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/units"
	"github.com/aeron/aeron/internal/uri"
	"github.com/aeron/aeron/internal/wire"
)

// The values of Publication.ResponseID that are not ids.
const (
	NoResponse        = -1
	PrototypeResponse = -2
)

// Publication holds the parameters of a publication. The Has fields say what
// the URI stated, and so must agree with a publication that it would share.
type Publication struct {
	Channel

	TermLength, MTU       int32
	HasTermLength, HasMTU bool
	Window                int32 // how far the publisher may run ahead

	SessionID    int32
	HasSessionID bool
	SessionTag   int64 // from session-id=tag:N, or uri.NoTag; if set, the caller must call Inherit

	InitialTermID, TermID, TermOffset int32
	HasPosition                       bool

	Linger                  time.Duration
	SignalEOS               bool
	Sparse                  bool
	SpiesSimulateConnection bool
	MaxResend               int
	ResponseID              int64 // response-correlation-id
	Untethered              Untethered

	fc     uri.FlowControl
	pubWnd int32 // 0 if the URI has none
}

// FlowControl is a flow control strategy with all its options.
type FlowControl struct {
	Strategy      string // "max", "min" or "tagged"
	Tag           int64
	MinSize       int
	Timeout       time.Duration
	ResendWindows int
}

// ParsePublication reads the channel of a request to add a publication.
func ParsePublication(text string, streamID int32, s *settings.Resolved) (*Publication, error) {
	p := &Publication{SessionTag: uri.NoTag}
	r := p.parse(text, s)
	p.checkAddresses(r)

	termLength, mtu := s.TermLength, s.MTU
	if p.IPC {
		termLength, mtu = s.IPCTermLength, s.IPCMTU
	}
	p.TermLength, p.HasTermLength = number(r, "term-length", int32(termLength))
	p.MTU, p.HasMTU = number(r, "mtu", int32(mtu))
	if window, given := number(r, "pub-wnd", int32(0)); given {
		p.pubWnd = max(window, 1)
	}
	p.SessionID, p.HasSessionID = number(r, "session-id", int32(0))
	if tag, ok := strings.CutPrefix(r.text("session-id", command.CodeGeneric), "tag:"); ok {
		if p.SessionTag, _ = units.ParseInt(tag); p.SessionTag == uri.NoTag {
			r.fail(command.CodeGeneric, "session-id=tag:-1 names no publication")
		}
	}
	if id, _ := number(r, "stream-id", streamID); id != streamID {
		r.fail(command.CodeInvalidChannel, "stream-id=%d differs from the stream of the request, %d", id, streamID)
	}
	p.parsePosition(r)
	p.parseResponseID(r)

	p.Linger = r.duration("linger", s.PublicationLinger)
	p.SignalEOS = r.flag("eos", true)
	p.Sparse = r.flag("sparse", s.Sparse)
	p.SpiesSimulateConnection = r.flag("ssc", s.SpiesSimulateConnection)
	p.MaxResend, _ = number(r, "max-resend", s.MaxResend)
	p.Untethered = p.untethered(r)
	if !p.IPC {
		compound(r, "fc", command.CodeGeneric, uri.ParseFlowControl, &p.fc)
	}
	if r.err == nil && p.SessionTag == uri.NoTag {
		r.err = p.fitTerm()
	}
	if r.err != nil {
		return nil, r.err
	}
	return p, nil
}

func (p *Publication) checkAddresses(r *reader) {
	switch {
	case p.Spy:
		r.fail(command.CodeInvalidChannel, "a spy can only subscribe")
	case !p.Endpoint.IsZero() && p.Endpoint.Port == 0 && !p.MultiDestination():
		r.fail(command.CodeGeneric, "endpoint has port=0 for publication")
	case !p.Control.IsZero() && p.Endpoint.IsZero() && p.Mode == ModeNone:
		r.fail(command.CodeGeneric, "'control' parameter requires that either 'endpoint' or 'control-mode' is specified")
	}
}

func (p *Publication) parsePosition(r *reader) {
	var hasInitial, hasTerm, hasOffset bool
	p.InitialTermID, hasInitial = number(r, "init-term-id", int32(0))
	p.TermID, hasTerm = number(r, "term-id", int32(0))
	p.TermOffset, hasOffset = number(r, "term-offset", int32(0))
	p.HasPosition = hasInitial
	if hasTerm != hasInitial || hasOffset != hasInitial {
		r.fail(command.CodeGeneric, "init-term-id, term-id and term-offset must be used as a complete set")
	}
	if p.TermID-p.InitialTermID < 0 {
		r.fail(command.CodeGeneric, "term-id=%d must be from 0 to 2^31 - 1 terms after init-term-id=%d", p.TermID, p.InitialTermID)
	}
}

func (p *Publication) parseResponseID(r *reader) {
	const key = "response-correlation-id"
	value, err := r.uri.Value(key)
	if err != nil {
		r.fail(command.CodeGeneric, "invalid response-correlation-id, must be a number greater than or equal to -1, or 'prototype'")
	}
	if p.ResponseID, _ = number(r, key, int64(NoResponse)); value == "prototype" {
		p.ResponseID = PrototypeResponse
	}
}

// fitTerm checks the parameters that depend on the term length and MTU, and sets the window.
func (p *Publication) fitTerm() error {
	half := p.TermLength / 2
	switch {
	case p.TermOffset > p.TermLength:
		return p.errorf(command.CodeGeneric, "term-offset=%d exceeds term-length=%d", p.TermOffset, p.TermLength)
	case p.Secure && p.MTU > wire.MaxSecureDatagram:
		return p.errorf(command.CodeGeneric, "mtu=%d leaves no room for encryption; the most is %d", p.MTU, wire.MaxSecureDatagram)
	case p.pubWnd != 0 && p.pubWnd < p.MTU:
		return p.errorf(command.CodeGeneric, "pub-wnd=%d cannot be less than the mtu=%d", p.pubWnd, p.MTU)
	case p.pubWnd > half:
		return p.errorf(command.CodeGeneric, "pub-wnd=%d must not exceed half the term-length=%d", p.pubWnd, p.TermLength)
	}
	setting := p.settings.PublicationWindow
	if p.IPC {
		setting = p.settings.IPCPublicationWindow
	}
	p.Window = min(cmp.Or(p.pubWnd, int32(setting), half), half)
	return nil
}

// Inherit completes the parameters with those of the publication that SessionTag names.
func (p *Publication) Inherit(sessionID, mtu, termLength int32) error {
	if p.HasMTU && p.MTU != mtu || p.HasTermLength && p.TermLength != termLength {
		return p.errorf(command.CodeGeneric, "session-id=tag:%d names a publication with mtu=%d and term-length=%d", p.SessionTag, mtu, termLength)
	}
	p.SessionID, p.HasSessionID, p.MTU, p.TermLength = sessionID, true, mtu, termLength
	return p.fitTerm()
}

// CheckSendBuffer checks that a frame fits the send buffer of the endpoint that
// the publication will use: the SndBuf of the channel that opened it.
func (p *Publication) CheckSendBuffer(sndBuf int) error {
	if sndBuf = cmp.Or(sndBuf, p.settings.SystemSndBuf); int(p.MTU) > sndBuf {
		return p.errorf(command.CodeGeneric, "MTU greater than SO_SNDBUF for channel: mtu=%d so-sndbuf=%d", p.MTU, sndBuf)
	}
	return nil
}

// FlowControl returns the publication's flow control. group says whether its
// endpoint is multicast or multi-destination; only then does the key "fc" count.
func (p *Publication) FlowControl(group bool) FlowControl {
	s := p.settings
	fc := FlowControl{s.UnicastFlowControl, *s.FlowControlGroupTag, s.FlowControlGroupMinSize, s.FlowControlReceiverTimeout, s.UnicastResendWindows}
	if !group {
		return fc
	}
	fc.Strategy, fc.ResendWindows = cmp.Or(p.fc.Strategy, s.MulticastFlowControl), s.MulticastResendWindows
	if p.fc.Tag != nil {
		fc.Tag = *p.fc.Tag
	}
	if p.fc.MinSize != nil {
		fc.MinSize = int(*p.fc.MinSize)
	}
	if p.fc.Timeout != nil {
		fc.Timeout = min(*p.fc.Timeout, longest)
	}
	if p.fc.ResendWindows != nil {
		fc.ResendWindows = int(*p.fc.ResendWindows)
	}
	return fc
}
