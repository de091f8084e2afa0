// Package command is the control protocol: the commands that clients send to the driver, and the events it sends back.
//
// Each message's layout is stated once, as a walk over its fields that either encodes or decodes them.
package command

import (
	"encoding/binary"
	"errors"
)

var (
	// ErrUnknownType means that a message's type is not part of the protocol.
	ErrUnknownType = errors.New("unknown message type")
	// ErrMalformed means that a message is too short for its fields.
	ErrMalformed = errors.New("malformed message")
)

var le = binary.LittleEndian

// codec encodes or decodes one message. Each method takes a field, and appends it to buf or fills it from buf.
type codec struct {
	buf      []byte
	start    int // where the message starts in buf
	at       int // the next byte to decode
	decoding bool
	short    bool
}

func encoder(buf []byte) codec     { return codec{buf: buf, start: len(buf)} }
func decoder(payload []byte) codec { return codec{buf: payload, decoding: true} }

// take returns the next n bytes to decode, or nil if there are fewer.
func (c *codec) take(n int) []byte {
	if c.short = c.short || n < 0 || n > len(c.buf)-c.at; c.short {
		return nil
	}
	c.at += n
	return c.buf[c.at-n : c.at]
}

func (c *codec) int64(v *int64) {
	if !c.decoding {
		c.buf = le.AppendUint64(c.buf, uint64(*v))
	} else if b := c.take(8); b != nil {
		*v = int64(le.Uint64(b))
	}
}

func (c *codec) int32(v *int32) {
	if !c.decoding {
		c.buf = le.AppendUint32(c.buf, uint32(*v))
	} else if b := c.take(4); b != nil {
		*v = int32(le.Uint32(b))
	}
}

func (c *codec) array(v []byte) {
	if c.decoding {
		copy(v, c.take(len(v)))
	} else {
		c.buf = append(c.buf, v...)
	}
}

// text handles a field that is a length followed by that many bytes. Decoding copies them.
func (c *codec) text(v *string) {
	n := int32(len(*v))
	c.int32(&n)
	if c.decoding {
		*v = string(c.take(int(n)))
	} else {
		c.buf = append(c.buf, *v...)
	}
}

func (c *codec) bytes(v *[]byte) {
	s := string(*v)
	if c.text(&s); c.decoding && s != "" {
		*v = []byte(s)
	}
}

// align skips the padding between a text and the field after it.
func (c *codec) align() {
	if c.decoding {
		c.take(-c.at & 3)
	} else {
		c.padTo((c.length() + 3) &^ 3)
	}
}

// padTo lengthens an encoded message that upstream's C code would otherwise find too short.
func (c *codec) padTo(n int) {
	for !c.decoding && c.length() < n {
		c.buf = append(c.buf, 0)
	}
}

func (c *codec) length() int { return len(c.buf) - c.start }
