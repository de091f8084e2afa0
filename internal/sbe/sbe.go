// Package sbe encodes and decodes messages in Simple Binary Encoding, for the Archive's and the Cluster's protocols.
//
// A message is a header, a block of fixed fields, and then fields of variable length. Each message's layout
// is written once, as a walk of a [Cursor] over its fields that serves both directions.
package sbe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// HeaderLength is the length of the header that starts every message.
const HeaderLength = 8

var (
	// ErrUnknown means that a message has another schema, or a template that is not known. Peers ignore such messages.
	ErrUnknown = errors.New("unknown message")
	// ErrTruncated means that a message ends before its fields do.
	ErrTruncated = errors.New("truncated message")
)

var le = binary.LittleEndian

// Template identifies a kind of message within a schema.
type Template uint16

// Schema identifies a protocol, and the version of it that is written.
type Schema struct{ ID, Version uint16 }

// A Cursor visits the fields of one message, and either writes or reads each. Fixed fields are visited
// in their order, and so are those of variable length. It allocates only for [Cursor.Text] and for errors.
type Cursor struct {
	template Template
	version  uint16 // of the writer's schema
	encoding bool

	out           []byte // what is written so far
	start, fixEnd int    // where in out the message starts, and where its block ends

	block, tail []byte // the fixed and the variable fields that are left to read
	length      int    // of the whole message
	foreign     bool   // the message has another schema
	short       bool   // a field lay past the end
}

// Encoder returns a cursor that appends a message to dst. Visit the fields, and then call [Cursor.Encoded].
func (s Schema) Encoder(dst []byte, template Template) Cursor {
	out := le.AppendUint64(dst, s.Header(template, 0))
	return Cursor{template: template, version: s.Version, encoding: true, out: out, start: len(dst), fixEnd: len(out)}
}

// Header returns a message's header as a little-endian word.
func (s Schema) Header(template Template, blockLength uint16) uint64 {
	return uint64(blockLength) | uint64(template)<<16 | uint64(s.ID)<<32 | uint64(s.Version)<<48
}

// Encoded returns the slice with the message appended. Known says whether the template has a layout;
// to encode one that has none is a fault of the program.
func (c *Cursor) Encoded(known bool) []byte {
	if !known {
		panic(fmt.Sprintf("sbe: no layout for template %d", c.template))
	}
	le.PutUint16(c.out[c.start:], uint16(c.fixEnd-c.start-HeaderLength))
	return c.out
}

// Decoder returns a cursor that reads data. Visit the fields, and then call [Cursor.Decoded].
// Bytes after the known fields are ignored.
func (s Schema) Decoder(data []byte) Cursor {
	c := Cursor{length: len(data), tail: data}
	if header := c.take(&c.tail, HeaderLength); header != nil {
		c.template, c.foreign, c.version = Template(le.Uint16(header[2:])), le.Uint16(header[4:]) != s.ID, le.Uint16(header[6:])
		c.block = c.take(&c.tail, uint32(le.Uint16(header)))
	}
	return c
}

// Decoded returns [ErrUnknown] or [ErrTruncated] if the fields that were read are not to be used.
// Known says whether the template has a layout.
func (c *Cursor) Decoded(known bool) error {
	switch {
	case c.length < HeaderLength:
		return fmt.Errorf("%w: %d bytes", ErrTruncated, c.length)
	case c.foreign:
		return fmt.Errorf("%w: template %d of another schema", ErrUnknown, c.template)
	case !known:
		return fmt.Errorf("%w: template %d", ErrUnknown, c.template)
	case c.short:
		return fmt.Errorf("%w: %d bytes of template %d", ErrTruncated, c.length, c.template)
	}
	return nil
}

// Template returns the message's template, or 0 if it is too short to have one.
func (c *Cursor) Template() Template { return c.template }

// Since reports whether the message has the fields that a version of the schema added.
func (c *Cursor) Since(version uint16) bool { return c.version >= version }

// take removes n bytes from the front of a part of the message, or returns nil if it has fewer.
func (c *Cursor) take(part *[]byte, n uint32) (front []byte) {
	if uint64(n) > uint64(len(*part)) {
		c.short = true
		return nil
	}
	front, *part = (*part)[:n:n], (*part)[n:]
	return front
}

// extend adds a field to the end of the block, ahead of any fields of variable length.
func (c *Cursor) extend(field []byte) {
	c.out = slices.Insert(c.out, c.fixEnd, field...)
	c.fixEnd += len(field)
}

// I64 visits fixed fields of 64 bits.
func (c *Cursor) I64(fields ...*int64) {
	for _, f := range fields {
		if c.encoding {
			c.extend(le.AppendUint64(make([]byte, 0, 8), uint64(*f)))
		} else if b := c.take(&c.block, 8); b != nil {
			*f = int64(le.Uint64(b))
		}
	}
}

// I32 visits fixed fields of 32 bits.
func (c *Cursor) I32(fields ...*int32) {
	for _, f := range fields {
		if c.encoding {
			c.extend(le.AppendUint32(make([]byte, 0, 4), uint32(*f)))
		} else if b := c.take(&c.block, 4); b != nil {
			*f = int32(le.Uint32(b))
		}
	}
}

// I64Since visits a field that a version of the schema added. Older messages decode it as absent.
func (c *Cursor) I64Since(version uint16, field *int64, absent int64) {
	if c.Since(version) {
		c.I64(field)
	} else {
		*field = absent
	}
}

// I32Since is [Cursor.I64Since] for a field of 32 bits.
func (c *Cursor) I32Since(version uint16, field *int32, absent int32) {
	if c.Since(version) {
		c.I32(field)
	} else {
		*field = absent
	}
}

// Flag visits booleans, which are fixed fields of 32 bits.
func (c *Cursor) Flag(fields ...*bool) {
	for _, f := range fields {
		var n int32
		if *f {
			n = 1
		}
		if c.I32(&n); !c.encoding {
			*f = n == 1
		}
	}
}

// Text visits fields of variable length. What it decodes is a copy.
func (c *Cursor) Text(fields ...*string) {
	for _, f := range fields {
		if c.encoding {
			c.out = append(le.AppendUint32(c.out, uint32(len(*f))), *f...)
		} else if b := c.take(&c.tail, 4); b != nil {
			*f = string(c.take(&c.tail, le.Uint32(b)))
		}
	}
}
