package monitor

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"os"

	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/shm"
)

// LogFile is the metadata of a publication's or an image's log.
type LogFile struct {
	StreamKey
	Path           string `json:"path"`
	RegistrationID int64  `json:"registration_id"`
	InitialTermID  int32  `json:"initial_term_id"`
	TermLength     int    `json:"term_length"`
	MTU            int    `json:"mtu"`
	Window         int    `json:"window"` // 0 if the driver did not record it
	// Position and Tails are written by publishers, so they mean nothing in an image.
	Position        int64      `json:"position"`
	ActiveTermCount int32      `json:"active_term_count"`
	Tails           []TermTail `json:"tails"`
	Connected       bool       `json:"connected"`
	Revoked         bool       `json:"revoked"`
	EndOfStream     *int64     `json:"end_of_stream,omitempty"` // nil while the stream goes on
	Reason          string     `json:"reason,omitempty"`        // the last that the driver recorded
}

// TermTail is how far one of a log's three terms has been claimed. The offset overshoots a full term.
type TermTail struct {
	TermID int32  `json:"term_id"`
	Offset uint32 `json:"offset"`
}

// Frame is a fragment of a message, or padding.
type Frame struct {
	Position      int64 `json:"position"` // of its start
	TermID        int32 `json:"term_id"`
	TermOffset    int32 `json:"term_offset"`
	Length        int   `json:"length"` // with its 32-byte header
	Begin         bool  `json:"begin"`  // it starts a message
	End           bool  `json:"end"`
	Padding       bool  `json:"padding,omitempty"`
	Uncommitted   bool  `json:"uncommitted,omitempty"` // claimed, and holding up every reader
	ReservedValue int64 `json:"reserved_value"`
	// Payload is borrowed until the next frame. It is empty for padding.
	Payload []byte `json:"payload,omitempty"`
}

// ReadLogFile reads the metadata of a log file, or of a copy of one.
func ReadLogFile(path string) (*LogFile, error) {
	l, err := logbuf.Open(path, false)
	if err != nil {
		return nil, err
	}
	f := &LogFile{
		StreamKey: StreamKey{l.SessionID(), l.StreamID()}, Path: path, RegistrationID: l.RegistrationID(),
		InitialTermID: l.InitialTermID(), TermLength: l.TermLength(), MTU: l.MTU(), Window: l.Window(),
		Position: l.ProducerPosition(), ActiveTermCount: l.ActiveTermCount(), Connected: l.Connected(), Revoked: l.Revoked(),
	}
	for i := range logbuf.Partitions {
		raw := l.RawTail(i)
		f.Tails = append(f.Tails, TermTail{int32(raw >> 32), uint32(raw)})
	}
	if end := l.EndOfStream(); end != logbuf.NoEndOfStream {
		f.EndOfStream = &end
	}
	if reason := l.Reason(); reason != logbuf.ReasonNone {
		f.Reason = reason.String()
	}
	return f, l.Mapping().Unmap()
}

// Frames yields the frames that the log still holds, starting with the term after the active one. Consumed frames are
// blanked sooner or later, and those of a live stream may change as they are read.
func (f *LogFile) Frames() iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		// Reading through a mapping would give storage to the holes of a sparse log.
		file, err := os.Open(f.Path)
		if err != nil {
			yield(Frame{}, err)
			return
		}
		defer file.Close()
		for i := range uint32(logbuf.Partitions) {
			partition := (uint32(f.ActiveTermCount) + 1 + i) % logbuf.Partitions
			term := io.NewSectionReader(file, int64(partition)*int64(f.TermLength), int64(f.TermLength))
			if !f.scanTerm(bufio.NewReaderSize(term, 2*logbuf.MaxMTU), yield) {
				return
			}
		}
	}
}

func (f *LogFile) scanTerm(term *bufio.Reader, yield func(Frame, error) bool) bool {
	for offset := 0; offset < f.TermLength; {
		header, err := term.Peek(logbuf.HeaderLength)
		if err != nil {
			yield(Frame{}, err)
			return false
		}
		step := logbuf.FrameAlignment
		if frame, ok := f.frameAt(header, offset); ok {
			if !frame.Padding {
				var whole []byte
				if whole, err = term.Peek(frame.Length); err == nil {
					frame.Payload = whole[logbuf.HeaderLength:]
				}
			}
			if !yield(frame, err) || err != nil {
				return false
			}
			step = shm.Align(frame.Length, logbuf.FrameAlignment)
		}
		if _, err := term.Discard(step); err != nil {
			yield(Frame{}, errors.Join(io.ErrUnexpectedEOF, err))
			return false
		}
		offset += step
	}
	return true
}

// frameAt decodes h if it is a frame's header. Blanking can stop in the middle of a frame, so a scan also meets payload bytes.
func (f *LogFile) frameAt(h shm.Buffer, offset int) (Frame, bool) {
	length, flags, frameType := int(h.Int32(0)), h[5], uint16(h.Int32(4)>>16)
	if int(h.Int32(8)) != offset || h.Int32(12) != f.SessionID || h.Int32(16) != f.StreamID {
		return Frame{}, false
	}
	frame := Frame{
		TermID: h.Int32(20), TermOffset: int32(offset), Length: max(length, -length), Uncommitted: length < 0,
		Begin: flags&logbuf.FlagBegin != 0, End: flags&logbuf.FlagEnd != 0, Padding: frameType == logbuf.TypePadding,
		ReservedValue: h.Int64(24),
	}
	frame.Position = logbuf.NewGeometry(f.InitialTermID, f.TermLength).Position(frame.TermID, frame.TermOffset)
	return frame, frame.Length >= logbuf.HeaderLength && frame.Length <= f.TermLength-offset &&
		(frame.Padding || frame.Length <= logbuf.MaxMTU)
}
