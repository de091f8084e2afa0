package aeron

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/units"
	"github.com/aeron/aeron/internal/uri"
)

// ChannelURI is a channel, parsed or under construction. It is an immutable
// value: each With method returns a changed copy. docs/channels.md describes
// the parameters.
//
// A bad value does not stop a chain of With calls. It stays in the text, so
// that the Add call which is given the channel refuses it; [ChannelURI.Err]
// tells sooner.
//
// The zero value is aeron:ipc.
type ChannelURI struct {
	spy, udp bool
	params   []uri.Param
	err      error
}

// ParseChannelURI reads a channel such as
// "aeron:udp?endpoint=localhost:40123|term-length=64k". It forgives case,
// spacing and the spelling of sizes, and refuses unknown keys and bad values.
func ParseChannelURI(s string) (ChannelURI, error) {
	u, err := uri.Clean(s)
	return ChannelURI{spy: u.Spy, udp: u.Media == uri.UDP, params: u.Params}, err
}

// IPCChannel returns the channel for shared memory, with no parameters.
func IPCChannel() ChannelURI { return ChannelURI{} }

// UDPChannel returns a UDP channel with no parameters. It needs at least an
// endpoint, a control mode or a tag before use.
func UDPChannel() ChannelURI { return ChannelURI{udp: true} }

func (c ChannelURI) parts() uri.URI { return uri.URI{Spy: c.spy, Media: c.Media(), Params: c.params} }

// String returns the channel in the form that every driver reads.
func (c ChannelURI) String() string { return c.parts().String() }

// Err returns the first fault in the values that With methods were given, or in
// the channel that they made.
func (c ChannelURI) Err() error {
	if c.err != nil {
		return c.err
	}
	_, err := uri.Clean(c.String())
	return err
}

// Media returns "udp" or "ipc".
func (c ChannelURI) Media() string {
	if c.udp {
		return uri.UDP
	}
	return uri.IPC
}

// IsSpy reports whether the channel has the prefix aeron-spy.
func (c ChannelURI) IsSpy() bool { return c.spy }

// Get returns the value of key, or "" if the channel has none.
func (c ChannelURI) Get(key string) string { return c.parts().Get(cleanKey(key)) }

// Int returns the value of a key that takes an integer or a size, and whether it has one.
func (c ChannelURI) Int(key string) (int64, bool) { return c.parts().Number(cleanKey(key)) }

// Duration returns the value of a key that takes a duration, and whether it has one.
func (c ChannelURI) Duration(key string) (time.Duration, bool) {
	n, ok := c.Int(key)
	return time.Duration(n), ok
}

// All returns the keys and values, in order.
func (c ChannelURI) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, p := range c.params {
			if !yield(p.Key, p.Value) {
				return
			}
		}
	}
}

func cleanKey(key string) string { return strings.ToLower(strings.TrimSpace(key)) }

// With sets any parameter. The value is a string, a bool, an integer, a
// [time.Duration], or anything else that prints as the key requires, such as a
// [net/netip.AddrPort].
func (c ChannelURI) With(key string, value any) ChannelURI {
	text := fmt.Sprint(value)
	if d, ok := value.(time.Duration); ok {
		text = units.FormatDuration(d)
	}
	key = cleanKey(key)
	clean, err := uri.CleanParam(c.Media(), key, text)
	if err != nil {
		// Written out as it stands, a | would start a parameter that nobody asked
		// for. A control character in its place keeps the channel invalid.
		spoil := strings.NewReplacer("|", "\x00").Replace
		key, clean = strings.ReplaceAll(spoil(key), "=", "\x00"), spoil(text)
		if c.err == nil {
			c.err = fmt.Errorf("invalid channel: %w", err)
		}
	}
	c.params = slices.Clone(c.params)
	if i := slices.IndexFunc(c.params, func(p uri.Param) bool { return p.Key == key }); i >= 0 {
		c.params[i].Value = clean
	} else {
		c.params = append(c.params, uri.Param{Key: key, Value: clean})
	}
	return c
}

// Without removes a parameter.
func (c ChannelURI) Without(key string) ChannelURI {
	key = cleanKey(key)
	c.params = slices.DeleteFunc(slices.Clone(c.params), func(p uri.Param) bool { return p.Key == key })
	return c
}

// WithSpy adds or removes the prefix aeron-spy, by which a subscription reads a
// UDP publication of its own driver straight from the log.
func (c ChannelURI) WithSpy(spy bool) ChannelURI {
	c.spy = spy
	return c
}

// WithEndpoint sets the host:port that data goes to.
func (c ChannelURI) WithEndpoint(address string) ChannelURI { return c.With("endpoint", address) }

// WithInterface sets the local interface: an address with an optional /prefix, or {name}.
func (c ChannelURI) WithInterface(iface string) ChannelURI { return c.With("interface", iface) }

// WithControl sets the publisher's own host:port, for multi-destination cast and responses.
func (c ChannelURI) WithControl(address string) ChannelURI { return c.With("control", address) }

// WithControlMode sets "manual", "dynamic" or "response".
func (c ChannelURI) WithControlMode(mode string) ChannelURI { return c.With("control-mode", mode) }

// WithTermLength sets the term length in bytes, a power of two from 64 KiB to 1 GiB.
func (c ChannelURI) WithTermLength(length int) ChannelURI { return c.With("term-length", length) }

// WithMTU sets the length of the longest frame, a multiple of 32.
func (c ChannelURI) WithMTU(length int) ChannelURI { return c.With("mtu", length) }

// WithSessionID sets a publication's session id, or the only one that a subscription hears.
func (c ChannelURI) WithSessionID(id int32) ChannelURI { return c.With("session-id", id) }

// WithAlias sets the name that tools show for the channel.
func (c ChannelURI) WithAlias(alias string) ChannelURI { return c.With("alias", alias) }

// WithResponseCorrelationID ties a publication to the other half of a response
// channel: a request publication to the registration id of the response
// subscription, or a response publication to the correlation id of the request's image.
func (c ChannelURI) WithResponseCorrelationID(id int64) ChannelURI {
	return c.With("response-correlation-id", id)
}

// WithInitialPosition makes a publication start at a position of a stream that
// has the given initial term id and term length.
func (c ChannelURI) WithInitialPosition(position int64, initialTermID int32, termLength int) ChannelURI {
	c = c.WithTermLength(termLength)
	if termLength <= 0 {
		return c
	}
	terms, offset := position/int64(termLength), position%int64(termLength)
	if position < 0 || terms >= 1<<31 {
		return c.With("term-offset", "position "+strconv.FormatInt(position, 10)+", outside the stream")
	}
	return c.With("init-term-id", initialTermID).With("term-id", initialTermID+int32(terms)).With("term-offset", offset)
}
