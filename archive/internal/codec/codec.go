// Package codec encodes and decodes the messages of the Archive's control protocol, for clients and servers.
//
// The messages are in Simple Binary Encoding: a header, a block of fixed fields, and then fields of
// variable length. Each message's layout is written once, as a walk over its fields that serves both directions.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// ProtocolVersion is 1.12.0, as major<<16 | minor<<8 | patch. Peers must agree on the major version.
	ProtocolVersion = 1<<16 | 12<<8
	// None is the value of an id, position or length that is absent.
	None = -1

	schemaID      = 101
	schemaVersion = 13
	headerLength  = 8
)

var (
	// ErrUnknown means that a message has another schema, or a template that is not known. Peers ignore such messages.
	ErrUnknown = errors.New("unknown message")
	// ErrTruncated means that a message ends before its fields do.
	ErrTruncated = errors.New("truncated message")
)

var le = binary.LittleEndian

// Template identifies a kind of message.
type Template uint16

// cursor visits the fields of a message in order, and either writes or reads each.
type cursor struct {
	encoding bool
	block    []byte // the fixed fields: those written so far, or those left to read
	tail     []byte // the same for the fields of variable length
	version  uint16 // of the sender's schema
	short    bool   // a field lay past the end
}

// encode appends a message to dst. layout visits its fields, and reports whether it knows the template.
func encode(dst []byte, template Template, layout func(*cursor) bool) []byte {
	c := cursor{encoding: true, version: schemaVersion}
	if !layout(&c) {
		panic(fmt.Sprintf("codec: no layout for template %d", template))
	}
	for _, word := range []uint16{uint16(len(c.block)), uint16(template), schemaID, schemaVersion} {
		dst = le.AppendUint16(dst, word)
	}
	return append(append(dst, c.block...), c.tail...)
}

// decode stores a message's template, and has layout read its fields. Bytes after the known fields are ignored.
func decode(data []byte, template *Template, layout func(*cursor) bool) error {
	if len(data) < headerLength {
		return fmt.Errorf("%w: %d bytes", ErrTruncated, len(data))
	}
	*template = Template(le.Uint16(data[2:]))
	if schema := le.Uint16(data[4:]); schema != schemaID {
		return fmt.Errorf("%w: schema %d", ErrUnknown, schema)
	}
	c := cursor{version: le.Uint16(data[6:]), tail: data[headerLength:]}
	c.block = c.take(&c.tail, uint32(le.Uint16(data)))
	if !layout(&c) {
		return fmt.Errorf("%w: template %d", ErrUnknown, *template)
	}
	if c.short {
		return fmt.Errorf("%w: %d bytes of template %d", ErrTruncated, len(data), *template)
	}
	return nil
}

// take removes n bytes from the front of a part of the message, or returns nil if it has fewer.
func (c *cursor) take(part *[]byte, n uint32) (front []byte) {
	if uint64(n) > uint64(len(*part)) {
		c.short = true
		return nil
	}
	front, *part = (*part)[:n], (*part)[n:]
	return front
}

// since reports whether the message has the fields that a version of the schema added.
func (c *cursor) since(version uint16) bool { return c.version >= version }

func (c *cursor) i64(fields ...*int64) {
	for _, f := range fields {
		if c.encoding {
			c.block = le.AppendUint64(c.block, uint64(*f))
		} else if b := c.take(&c.block, 8); b != nil {
			*f = int64(le.Uint64(b))
		}
	}
}

func (c *cursor) i32(fields ...*int32) {
	for _, f := range fields {
		if c.encoding {
			c.block = le.AppendUint32(c.block, uint32(*f))
		} else if b := c.take(&c.block, 4); b != nil {
			*f = int32(le.Uint32(b))
		}
	}
}

func (c *cursor) flag(fields ...*bool) {
	for _, f := range fields {
		var n int32
		if *f {
			n = 1
		}
		if c.i32(&n); !c.encoding {
			*f = n == 1
		}
	}
}

func (c *cursor) text(fields ...*string) {
	for _, f := range fields {
		if c.encoding {
			c.tail = append(le.AppendUint32(c.tail, uint32(len(*f))), *f...)
		} else if b := c.take(&c.tail, 4); b != nil {
			*f = string(c.take(&c.tail, le.Uint32(b)))
		}
	}
}

// optional visits a fixed field that a version of the schema added. Older messages decode it as absent.
func optional[T int32 | int64](c *cursor, version uint16, visit func(...*T), field *T, absent T) {
	if c.since(version) {
		visit(field)
	} else {
		*field = absent
	}
}
