package service

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/aeron/aeron/cluster/internal/codec"
)

// A snapshot is a stream of Aeron messages: a BEGIN marker, the sessions, an END marker, and then the service's own bytes.
//
// Nothing in that format shows damage, or where the service's bytes end. So we seal each message in its frame's reserved
// value, where upstream never looks: the low half is a CRC-32C of the stream so far, and the high half says
// whether more follows. A snapshot that Java wrote has no seals.
const (
	sealMore = 0x4d4f5245 << 32 // "MORE"
	sealLast = 0x4c415354 << 32 // "LAST"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func isSeal(reserved int64) bool {
	kind := reserved >> 32 << 32
	return kind == sealMore || kind == sealLast
}

// snapshotWriter cuts a stream into sealed messages. It holds each back until it knows whether that is the last.
type snapshotWriter struct {
	send                 func(msg []byte, seal int64) error
	frameLength, longest int // the most bytes of a message in one frame, and of any message

	held   []byte
	closed bool // held takes no more bytes
	crc    uint32
	err    error
}

// Write gathers short writes into one frame. It splits only what is too long for a message.
func (w *snapshotWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && w.err == nil {
		part := p[n:min(len(p), n+w.longest)]
		if len(w.held) > 0 && (w.closed || len(w.held)+len(part) > w.frameLength) {
			w.release(sealMore)
		}
		w.held, w.closed = append(w.held, part...), false
		n += len(part)
	}
	if w.err != nil {
		return 0, w.err
	}
	return n, nil
}

// Flush ends the current message.
func (w *snapshotWriter) Flush() error {
	w.closed = true
	return w.err
}

func (w *snapshotWriter) release(kind int64) {
	if w.crc = crc32.Update(w.crc, castagnoli, w.held); w.err == nil {
		w.err = w.send(w.held, kind|int64(w.crc))
	}
	w.held = w.held[:0]
}

// writeSnapshot writes the container's state and then the service's.
func (n *node) writeSnapshot(w *snapshotWriter) error {
	c := &n.cluster
	record := func(m codec.ServiceMessage) {
		_, _ = w.Write(m.Append(nil)) // the error is kept
		w.closed = true
	}
	marker := codec.ServiceMessage{Template: codec.SnapshotMarker, ID: codec.ServiceSnapshot, Code: codec.MarkBegin,
		Position: c.position, TermID: c.term, TimeUnit: int32(c.unit), AppVersion: n.cfg.AppVersion}
	record(marker)
	for _, s := range c.sessions {
		record(codec.ServiceMessage{Template: codec.ClientSession, SessionID: s.id, StreamID: s.streamID, Channel: s.channel, Principal: s.principal})
	}
	marker.Code = codec.MarkEnd
	record(marker)
	if err := n.svc.WriteSnapshot(w); err != nil {
		return cmp.Or(w.err, fmt.Errorf("WriteSnapshot: %w", err))
	}
	w.release(sealLast)
	return w.err
}

// snapshotReader checks each message of a snapshot before it gives out any of its bytes.
type snapshotReader struct {
	// receive returns the next message, which is valid until the next call, or io.EOF.
	receive func() (msg []byte, reserved int64, err error)

	messages      int
	sealed, ended bool
	crc           uint32
	unread        []byte
	err           error
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrDamagedSnapshot, fmt.Errorf(format, args...))
}

// next puts the next message in unread, and reports whether there was one.
func (r *snapshotReader) next() bool {
	if r.unread = nil; r.err != nil {
		return false
	}
	msg, reserved, err := r.receive()
	if r.messages++; r.messages == 1 {
		r.sealed = isSeal(reserved)
	}
	r.crc = crc32.Update(r.crc, castagnoli, msg)
	switch {
	case err == io.EOF && r.sealed && !r.ended:
		r.err = damaged("it is cut short after %d messages", r.messages-1)
	case err != nil:
		r.err = err
	case r.ended:
		r.err = damaged("message %d follows its end", r.messages)
	case r.sealed && (!isSeal(reserved) || uint32(reserved) != r.crc), !r.sealed && r.messages == 2 && isSeal(reserved):
		r.err = damaged("message %d fails its checksum", r.messages)
	default:
		r.unread, r.ended = msg, r.sealed && reserved>>32<<32 == sealLast
	}
	return r.err == nil
}

func (r *snapshotReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if !r.next() {
			return 0, r.err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// readSnapshot restores the container's state and then the service's.
func (n *node) readSnapshot(r *snapshotReader) error {
	if err := n.readSessions(r); err != nil {
		return err
	}
	r.unread = nil
	err := n.svc.ReadSnapshot(r)
	for err == nil && r.next() { // the rest must be sound too
	}
	switch {
	case r.err != nil && r.err != io.EOF:
		return r.err
	case err != nil && !r.sealed: // nothing shows whether the service or the snapshot is at fault
		return damaged("ReadSnapshot: %w", err)
	case err != nil:
		return fmt.Errorf("ReadSnapshot: %w", err)
	}
	return nil
}

// readSessions reads from the BEGIN marker to the END marker.
func (n *node) readSessions(r *snapshotReader) error {
	var m codec.ServiceMessage
	for r.next() {
		err := m.Decode(r.unread)
		isMarker := err == nil && m.Template == codec.SnapshotMarker
		switch first := r.messages == 1; {
		case first != (isMarker && m.Code == codec.MarkBegin):
			return damaged("it does not have one BEGIN marker, at its start")
		case errors.Is(err, codec.ErrUnknown):
		case err != nil:
			return damaged("message %d: %w", r.messages, err)
		case isMarker:
			if err := n.checkMarker(&m); err != nil || m.Code == codec.MarkEnd {
				return err
			}
		case m.Template == codec.ClientSession && n.cluster.addSession(&m) == nil:
			return damaged("it has session %d twice", m.SessionID)
		}
	}
	if r.err == io.EOF {
		return damaged("it is cut short before its END marker")
	}
	return r.err
}

func (n *node) checkMarker(m *codec.ServiceMessage) (err error) {
	c := &n.cluster
	if m.ID != codec.ServiceSnapshot || m.Position != c.position {
		return damaged("it has type %d and position %d, and should have %d and %d", m.ID, m.Position, codec.ServiceSnapshot, c.position)
	}
	if c.unit, err = parseTimeUnit(m.TimeUnit); err != nil {
		return damaged("%w", err)
	}
	return n.cfg.checkVersion("it", m.AppVersion)
}
