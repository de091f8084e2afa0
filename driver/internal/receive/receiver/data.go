package receiver

import (
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/wire"
)

// onData takes a heartbeat or a datagram of whole frames, and reports whether it was well formed.
func (t *transport) onData(d *udp.Datagram, last **image) bool {
	var data wire.Data
	if !wire.ParseData(d.Data, &data) {
		return false
	}
	m := t.imageOf(data.Stream, last)
	if m == nil {
		if !data.EndOfStream {
			t.endpoint.onUnknownSession(data.Stream, t, d)
		}
		return true
	}
	t.endpoint.stamp(d.Data, d.Time)
	return m.OnData(&data, d.Data, t, d.From, t.endpoint.receiver.now.Mono)
}

// onSlice is onData for a slice.
func (t *transport) onSlice(d *udp.Datagram, last **image) bool {
	var slice wire.Slice
	if !wire.ParseSlice(d.Data, &slice) {
		return false
	}
	e, m := t.endpoint, t.imageOf(slice.Stream, last)
	if m == nil {
		e.onUnknownSession(slice.Stream, t, d)
		return true
	}
	return m.OnSlice(&slice, func(frames []byte) { e.stamp(frames, d.Time) }, t, d.From, e.receiver.now.Mono)
}

// imageOf returns a stream's image, or nil, and has it settled after this batch. last remembers it for
// the next datagram.
func (t *transport) imageOf(s wire.Stream, last **image) *image {
	if m := *last; m != nil && m.stream == s {
		return m
	}
	m := t.endpoint.current[s]
	if m != nil {
		*last = m
		t.endpoint.receiver.touch(m)
	}
	return m
}

// stamp writes the channel's timestamps into whole frames.
func (e *endpoint) stamp(frames []byte, arrival int64) {
	if e.config.MediaStamp.On() {
		e.config.MediaStamp.Apply(frames, arrival)
	}
	if e.config.ChannelStamp.On() {
		e.config.ChannelStamp.Apply(frames, epochNano())
	}
}
