package wire

// A slice is a datagram that holds a stretch of a term cut at any multiple of 32 bytes, so that it may
// begin and end inside a frame. Only this module's drivers send or read one. docs/udp.md has the layout.
const (
	// SliceHeaderLength is what a slice adds to the bytes of the term.
	SliceHeaderLength = 32

	// MinSlice is the length of the shortest slice.
	MinSlice = SliceHeaderLength + DataHeaderLength

	// sliceMark fills the flags, to tell a slice from other uses of upstream's extension type.
	sliceMark = 0x47
	sliceWord = uint32(TypeSlice)<<16 | sliceMark<<8 // version, flags and type
)

// SliceHeader says where the body of a slice belongs.
type SliceHeader struct {
	Stream
	TermID, TermOffset int32

	// If the body begins inside a frame, Before is how many of the frame's bytes precede it, and
	// FrameSpace is the frame's length in the term. Otherwise both are 0.
	Before, FrameSpace uint16

	// Edition differs between two sendings of a frame if its bytes may differ, as a timestamp makes them.
	Edition uint32
}

// Append encodes a slice.
func (h *SliceHeader) Append(b, body []byte) []byte {
	b = le.AppendUint64(b, uint64(SliceHeaderLength+len(body))|uint64(sliceWord)<<32)
	b = le.AppendUint64(b, uint64(uint32(h.TermOffset))|uint64(h.SessionID)<<32)
	b = le.AppendUint64(b, uint64(uint32(h.StreamID))|uint64(h.TermID)<<32)
	b = le.AppendUint64(b, uint64(h.Before)|uint64(h.FrameSpace)<<16|uint64(h.Edition)<<32)
	return append(b, body...)
}

// FrameID identifies one edition of one frame of a stream.
type FrameID struct {
	TermOffset, TermID int32
	Space              int32 // its length in the term
	Edition            uint32
}

// Piece is a part of a data frame. It is absent if it has no bytes.
type Piece struct {
	Frame FrameID
	At    int // where in the frame the bytes belong
	Bytes []byte
}

// Slice is a decoded slice. Its three parts follow each other in the term, and any may be empty.
type Slice struct {
	Stream
	Lead   Piece  // continues a frame that began earlier
	Frames []byte // whole frames, which ParseData has described as Data
	Data   Data
	Trail  Piece // begins a frame that ends later
}

// ParseSlice checks a slice's header and whole frames. A frame that is put together from pieces must
// still pass ParseData.
func ParseSlice(b []byte, s *Slice) bool {
	if len(b) < MinSlice || len(b)%DataHeaderLength != 0 || int(i32(b, 0)) != len(b) || le.Uint32(b[4:]) != sliceWord {
		return false
	}
	offset, termID, edition := i32(b, 8), i32(b, 20), le.Uint32(b[28:])
	before, frameSpace := int32(le.Uint16(b[24:])), int32(le.Uint16(b[26:]))
	body := b[SliceHeaderLength:]
	if !aligned(offset|before|frameSpace) || offset > maxTermLength || before > offset {
		return false
	}
	s.Stream, s.Lead.Bytes, s.Trail.Bytes = streamAt(b, 12), nil, nil
	if before|frameSpace != 0 {
		if before == 0 || before >= frameSpace {
			return false
		}
		n := min(int(frameSpace-before), len(body))
		s.Lead = Piece{FrameID{offset - before, termID, frameSpace, edition}, int(before), body[:n]}
		body, offset = body[n:], offset+int32(n)
	}

	whole := WholeFrames(body)
	s.Frames = body[:whole]
	if whole > 0 && (!s.startsAt(body, termID, offset) || !ParseData(s.Frames, &s.Data) || s.Data.Span <= 0) {
		return false
	}
	if body, offset = body[whole:], offset+int32(whole); len(body) == 0 {
		return true
	}
	length := le.Uint32(body)
	if length > MaxDatagram || space(length) <= len(body) || !s.startsAt(body, termID, offset) {
		return false
	}
	s.Trail = Piece{FrameID{offset, termID, int32(space(length)), edition}, 0, body}
	return true
}

// startsAt reports whether a frame's header agrees with the slice about where the frame belongs.
func (s *Slice) startsAt(frame []byte, termID, offset int32) bool {
	return i32(frame, 8) == offset && streamAt(frame, 12) == s.Stream && i32(frame, 20) == termID
}

// WholeFrames returns how many leading bytes of b are whole frames. b starts with a frame, and its length
// is a multiple of 32. The bare header of a padding frame is whole, if it comes last.
func WholeFrames(b []byte) int {
	at := 0
	for at+DataHeaderLength <= len(b) {
		first := le.Uint64(b[at:])
		length := uint32(first)
		if length < DataHeaderLength || uint64(length) > uint64(len(b)-at) {
			if Type(first>>48) == TypePad {
				return len(b)
			}
			break
		}
		at += space(length)
	}
	return at
}
