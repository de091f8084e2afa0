package rpc

import (
	"context"
	"encoding/binary"

	"github.com/aeron/aeron/internal/duplex"
)

// The types of message. docs/services.md has their layout.
const (
	typeRequest  = duplex.FirstType + iota // the first part of a request
	typeReply                              // the first part of a reply
	typeMore                               // a further part of either
	typeCancel                             // the caller has given up
	typeStopping                           // the server accepts no more calls
)

// The status of a reply. With any but statusOK its payload is text.
const (
	statusOK = iota
	statusError
	statusPanic
	statusNotRun
)

const (
	headerLength        = 16
	requestHeaderLength = 24
	maxTextLength       = 4 << 10
)

// An envelope is one Aeron message, or a whole request or reply that was joined from several.
type envelope struct {
	kind, status   uint8
	metadataLength int
	payloadLength  int
	id             uint64
	timeout        int64  // of a request, in nanoseconds; 0 for none
	body           []byte // metadata, then payload
}

func (e *envelope) missing() int { return e.metadataLength + e.payloadLength - len(e.body) }

func (e *envelope) appendHeader(b []byte) []byte {
	b = binary.LittleEndian.AppendUint16(append(b, e.kind, e.status), uint16(e.metadataLength))
	b = binary.LittleEndian.AppendUint32(b, uint32(e.payloadLength))
	b = binary.LittleEndian.AppendUint64(b, e.id)
	if e.kind == typeRequest {
		b = binary.LittleEndian.AppendUint64(b, uint64(e.timeout))
	}
	return b
}

// parse reads a message of a connection whose payloads are at most longest. The body is borrowed from it.
func (e *envelope) parse(message []byte, longest uint32) error {
	if len(message) < headerLength || message[0] == typeRequest && len(message) < requestHeaderLength {
		return duplex.Garbled("a header of only %d bytes", len(message))
	}
	length := binary.LittleEndian.Uint32(message[4:])
	*e = envelope{
		kind: message[0], status: message[1], metadataLength: int(binary.LittleEndian.Uint16(message[2:])),
		payloadLength: int(length), id: binary.LittleEndian.Uint64(message[8:]), body: message[headerLength:],
	}
	if e.kind == typeRequest {
		e.timeout, e.body = int64(binary.LittleEndian.Uint64(e.body)), message[requestHeaderLength:]
	} else if e.status != statusOK {
		longest = maxTextLength
	}
	switch {
	case length > longest:
		return duplex.Garbled("a payload of %d bytes, where the limit is %d", length, longest)
	case e.metadataLength > MaxMetadataLength || e.metadataLength > 0 && e.kind != typeRequest:
		return duplex.Garbled("%d bytes of metadata in a message of type %d", e.metadataLength, e.kind)
	case e.status > statusNotRun || e.status != statusOK && e.kind != typeReply:
		return duplex.Garbled("status %d in a message of type %d", e.status, e.kind)
	case e.timeout < 0:
		return duplex.Garbled("a negative timeout")
	case e.kind != typeMore && e.missing() < 0:
		return duplex.Garbled("%d bytes more than the header says", -e.missing())
	}
	return nil
}

// send sends e with its metadata and payload, in as many parts as they need, so that other calls can go
// between those. It reports whether any part was sent. commit, if not nil, is called just before the last is.
func (e envelope) send(ctx context.Context, link *duplex.Conn, metadata, payload []byte, commit func()) (begun bool, err error) {
	e.metadataLength, e.payloadLength = len(metadata), len(payload)
	var storage [requestHeaderLength]byte
	for header := e.appendHeader(storage[:0]); ; begun = true {
		room := link.MaxMessage() - len(header)
		if len(metadata)+len(payload) <= room {
			err = link.Send(ctx, commit, header, metadata, payload)
			return begun || err == nil, err
		}
		m := min(len(metadata), room)
		if err = link.Send(ctx, nil, header, metadata[:m], payload[:room-m]); err != nil {
			return begun, err
		} else if err = ctx.Err(); err != nil {
			return true, err
		}
		metadata, payload = metadata[m:], payload[room-m:]
		header = (&envelope{kind: typeMore, id: e.id}).appendHeader(storage[:0])
	}
}

// extend adds a part to the body. The storage for the whole is taken only once a sixteenth has arrived,
// so that a header alone cannot claim it.
func (e *envelope) extend(part []byte) {
	if whole := e.metadataLength + e.payloadLength; cap(e.body) < whole && len(e.body)+len(part) > whole/16 {
		e.body = append(make([]byte, 0, whole), e.body...)
	}
	e.body = append(e.body, part...)
}

// An assembler holds the requests or replies of which only some parts have arrived, by call id.
type assembler map[uint64]*envelope

// add takes a request, a reply or a further part. If that completes one, it makes e the whole, with a body of its own.
func (a assembler) add(e *envelope) (whole bool, err error) {
	begun := a[e.id]
	switch {
	case (begun != nil) != (e.kind == typeMore):
		return false, duplex.Garbled("type %d out of turn for call %d", e.kind, e.id)
	case begun == nil && e.missing() == 0:
		e.body = append([]byte{}, e.body...)
		return true, nil
	case begun == nil:
		first := *e
		first.body = nil
		first.extend(e.body)
		a[e.id] = &first
		return false, nil
	case len(e.body) > begun.missing():
		return false, duplex.Garbled("%d bytes more than the header says", len(e.body)-begun.missing())
	}
	if begun.extend(e.body); begun.missing() > 0 {
		return false, nil
	}
	*e = *begun
	delete(a, e.id)
	return true, nil
}
