package wire

// A trailer carries what this module's drivers add to a control frame. It follows the frame in the
// same datagram, beyond the frame's stated length, where upstream's drivers do not read. It starts
// with trailerMagic. New fields go at its end, and a decoder ignores those that it does not know.
const (
	trailerMagic       = 0x31416f47 // "GoA1"
	trailerMagicLength = 4
)

// beginTrailer appends the start of a trailer to a frame.
func beginTrailer(b []byte) []byte { return le.AppendUint32(b, trailerMagic) }

// trailer returns the fields of the trailer after frame, if it has at least that many bytes of them.
func trailer(datagram, frame []byte, least int) (fields []byte, ok bool) {
	rest := datagram[len(frame):]
	if len(rest) < trailerMagicLength+least || le.Uint32(rest) != trailerMagic {
		return nil, false
	}
	return rest[trailerMagicLength:], true
}
