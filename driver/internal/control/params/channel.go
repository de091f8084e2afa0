// Package params turns a channel URI and the driver's settings into the typed,
// checked parameters of a publication, subscription or destination. It does no
// I/O, so names stay unresolved. Its errors carry the code that the client is
// sent: see [command.CodeOf].
package params

import (
	"cmp"
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/uri"
	"github.com/aeron/aeron/internal/wire"
)

// Mode is a channel's control-mode.
type Mode string

// The control modes.
const (
	ModeNone     Mode = ""
	ModeManual   Mode = "manual"
	ModeDynamic  Mode = "dynamic"
	ModeResponse Mode = "response"
)

// Channel holds what publications, subscriptions and destinations have in
// common. On IPC only the first group of fields is set.
type Channel struct {
	Text string // the URI as the client sent it
	IPC  bool
	Spy  bool
	Mode Mode
	Tags uri.Tags // uri.NoTag where absent

	Endpoint, Control uri.Address   // zero where absent
	Interface         uri.Interface // zero where absent
	TTL               int           // 0 means the system's default, unless HostOnly
	HostOnly          bool          // the URI has ttl=0

	RcvBuf, SndBuf       int  // what to ask of a new socket; 0 means the system's default
	HasRcvBuf, HasSndBuf bool // whether the URI gave them

	Secure, HasSecure bool // whether the channel is encrypted, and whether the URI says so with ats

	SendStamp, ReceiveStamp, MediaStamp wire.Stamp

	settings *settings.Resolved
}

// Untethered holds the times that govern a subscriber with tether=false.
type Untethered struct{ WindowLimit, Linger, Resting time.Duration }

// MultiDestination reports whether a publication on c has a list of destinations.
func (c *Channel) MultiDestination() bool { return c.Mode == ModeManual || c.Mode == ModeDynamic }

func (c *Channel) errorf(code command.ErrorCode, format string, args ...any) error {
	return command.Errorf(code, format+": channel=%s", append(args, c.Text)...)
}

// parse reads the common parameters into c, and returns a reader for the rest.
func (c *Channel) parse(text string, s *settings.Resolved) *reader {
	u, err := uri.Parse(text)
	*c = Channel{Text: text, IPC: u.Media == uri.IPC, Spy: u.Spy, Tags: uri.Tags{Channel: uri.NoTag, Entity: uri.NoTag}, settings: s}
	r := &reader{uri: u, channel: c}
	if err != nil {
		r.err = command.Errorf(command.CodeInvalidChannel, "%w", err)
		return r
	}
	if c.Spy && c.IPC {
		r.fail(command.CodeInvalidChannel, "a spy needs a UDP channel")
	}
	c.Mode = Mode(r.text("control-mode", command.CodeInvalidChannel))
	compound(r, "tags", command.CodeInvalidChannel, uri.ParseTags, &c.Tags)
	if !c.IPC {
		c.parseUDP(r)
	} else if c.Mode != ModeResponse {
		c.Mode = ModeNone
	}
	return r
}

func (c *Channel) parseUDP(r *reader) {
	compound(r, "endpoint", command.CodeInvalidChannel, uri.ParseAddress, &c.Endpoint)
	compound(r, "control", command.CodeInvalidChannel, uri.ParseAddress, &c.Control)
	compound(r, "interface", command.CodeGeneric, uri.ParseInterface, &c.Interface)
	switch {
	case c.Mode == ModeDynamic && c.Control.IsZero():
		r.fail(command.CodeInvalidChannel, "explicit control expected with dynamic control mode")
	case c.Endpoint.IsZero() && c.Control.IsZero() && c.Tags.Channel == uri.NoTag && c.Mode == ModeNone:
		r.fail(command.CodeInvalidChannel, "URIs for UDP must specify endpoint, control, tags, or control-mode=manual/response")
	case r.flag("ats", false) && !c.settings.Secure():
		r.fail(command.CodeInvalidChannel, "ats=true asks for encryption, but this driver has no TLS credentials")
	}
	c.Secure, c.HasSecure = r.flag("ats", c.settings.Secure()), r.uri.Get("ats") != ""
	ttl, hasTTL := number(r, "ttl", c.settings.MulticastTTL)
	c.TTL, c.HostOnly = ttl, hasTTL && ttl == 0
	rcvBuf, _ := number(r, "so-rcvbuf", 0)
	sndBuf, _ := number(r, "so-sndbuf", 0)
	c.RcvBuf, c.HasRcvBuf = cmp.Or(rcvBuf, c.settings.SocketRcvBuf), rcvBuf != 0
	c.SndBuf, c.HasSndBuf = cmp.Or(sndBuf, c.settings.SocketSndBuf), sndBuf != 0
	c.parseStamps(r)
}

func (c *Channel) parseStamps(r *reader) {
	const width = 8 // of a timestamp, and of the reserved value just before the payload
	stamps := []*wire.Stamp{&c.SendStamp, &c.ReceiveStamp, &c.MediaStamp}
	keys := []string{"channel-snd-ts-offset", "channel-rcv-ts-offset", "media-rcv-ts-offset"}
	taken := map[string]int64{}
	for i, key := range keys {
		if r.text(key, command.CodeGeneric) == "" {
			continue
		}
		offset, inPayload := r.uri.Number(key)
		*stamps[i] = wire.StampPayload(int32(offset))
		if !inPayload {
			*stamps[i], offset = wire.StampReserved(), -width
		}
		for _, other := range keys[:i] {
			if at, ok := taken[other]; ok && max(at-offset, offset-at) < width {
				r.fail(command.CodeGeneric, "%s and %s overlap", other, key)
			}
		}
		taken[key] = offset
	}
}

func (c *Channel) untethered(r *reader) (u Untethered) {
	s := c.settings
	u.WindowLimit = r.duration("untethered-window-limit-timeout", s.UntetheredWindowLimitTimeout)
	u.Resting = r.duration("untethered-resting-timeout", s.UntetheredRestingTimeout)
	u.Linger = s.UntetheredLingerTimeout
	if s.UntetheredLingerFollows {
		u.Linger = u.WindowLimit
	}
	u.Linger = r.duration("untethered-linger-timeout", u.Linger)
	return u
}
