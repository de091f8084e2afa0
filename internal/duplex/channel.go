package duplex

import (
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/aeron/aeron"
)

const (
	// A connection has two logs of three terms each, and its handshake a third, small one: 1,740 KiB in all.
	defaultTermLength   = 256 << 10
	handshakeTermLength = 64 << 10

	// A message is at most a sixteenth of a term, so that eight fit the window, and at most this.
	longestFrame = 32 << 10
)

// A route derives the channels of a connection from the one that the user gave.
type route struct {
	base     aeron.ChannelURI
	streamID int32
	// natControl is the server's second address, if replies travel on a response channel.
	natControl string
}

func parseRoute(channel string, streamID int32) (route, error) {
	base, err := aeron.ParseChannelURI(channel)
	if err != nil {
		return route{}, err
	}
	r := route{base: base.Without("response-endpoint"), streamID: streamID}
	for _, key := range []string{
		"control", "control-mode", "response-correlation-id", "session-id", "stream-id", "tags", "init-term-id", "term-id", "term-offset",
		"pub-wnd", "eos", "ssc", "reliable", "tether", "rejoin", "channel-snd-ts-offset", "channel-rcv-ts-offset", "media-rcv-ts-offset",
	} {
		if base.Get(key) != "" {
			return route{}, fmt.Errorf("the channel of a connection cannot have %s: %s", key, base)
		}
	}
	endpoint, _ := netip.ParseAddrPort(base.Get("endpoint"))
	if base.IsSpy() || r.udp() && (base.Get("endpoint") == "" || endpoint.Addr().IsMulticast()) {
		return route{}, fmt.Errorf("a connection needs aeron:ipc, or aeron:udp with the server's unicast endpoint, not %s", base)
	}
	if r.udp() {
		r.natControl = base.Get("response-endpoint")
	}
	termLength, given := base.Int("term-length")
	if !given {
		termLength = defaultTermLength
		r.base = r.base.WithTermLength(defaultTermLength)
	}
	if !r.udp() && base.Get("mtu") == "" {
		r.base = r.base.WithMTU(frameLength(int(termLength))) // so that no message has to be reassembled
	}
	return r, nil
}

func frameLength(termLength int) int { return min(termLength/16, longestFrame) }

func (r route) udp() bool { return r.base.Media() == "udp" }

// forHandshake returns a publication's channel with the smallest log, which goes as soon as it is closed.
func (r route) forHandshake(channel aeron.ChannelURI) aeron.ChannelURI {
	mtu, _ := channel.Int("mtu")
	if longest := frameLength(handshakeTermLength); int(mtu) > longest {
		channel = channel.WithMTU(longest)
	}
	return channel.WithTermLength(handshakeTermLength).With("linger", time.Duration(0))
}

// lossless returns a subscription's channel that misses nothing, whatever the driver's defaults.
func lossless(channel aeron.ChannelURI) string {
	return channel.With("reliable", true).With("tether", true).With("rejoin", false).String()
}

// replies returns the channel from the server to a dialer that takes replies at address.
func (r route) replies(address netip.AddrPort) aeron.ChannelURI {
	switch {
	case r.natControl != "":
		return r.base.Without("endpoint").Without("interface").WithControlMode("response").WithControl(r.natControl)
	case r.udp():
		return r.base.Without("interface").WithEndpoint(address.String())
	}
	return r.base
}

// Addr is one end of a connection.
type Addr struct {
	// Endpoint is a host:port over UDP, and empty over IPC.
	Endpoint string
	// StreamID is the stream that the server listens on.
	StreamID int32
	// SessionID is the session that this end sends on. It is 0 for a listener.
	SessionID int32
	// Name is the name in the certificate of the peer's driver, if this is the remote end of a secure channel.
	Name string
}

// Network returns "aeron".
func (Addr) Network() string { return "aeron" }

// String returns the endpoint, or over IPC "ipc:" and the stream id.
func (a Addr) String() string {
	if a.Endpoint == "" {
		return "ipc:" + strconv.Itoa(int(a.StreamID))
	}
	return a.Endpoint
}
