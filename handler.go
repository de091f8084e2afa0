package aeron

import "github.com/aeron/aeron/internal/logbuf"

// FragmentHandler takes one fragment. data and h are borrowed until it returns;
// data is the shared log itself, so do not write to it.
type FragmentHandler func(data []byte, h *Header)

// ControlledFragmentHandler is a [FragmentHandler] that says what to do next.
type ControlledFragmentHandler func(data []byte, h *Header) Action

// BlockHandler takes a run of whole frames, borrowed until it returns.
type BlockHandler func(block []byte, sessionID, termID int32)

// Action is a [ControlledFragmentHandler]'s answer.
type Action int32

// The actions.
const (
	// Abort ends the poll of this image. The fragment is delivered again.
	Abort Action = logbuf.Abort
	// Break ends the poll of this image after this fragment.
	Break Action = logbuf.Break
	// Commit carries on, and at once advances the subscriber's position past this fragment.
	Commit Action = logbuf.Commit
	// Continue carries on. The subscriber's position advances when the poll ends.
	Continue Action = logbuf.Continue
)

// The bits of [Header.Flags]. A whole message has both.
const (
	FlagBegin = logbuf.FlagBegin
	FlagEnd   = logbuf.FlagEnd
)

// HeaderLength is the length of a frame's header. A frame takes that and its
// payload, rounded up to a multiple of it.
const HeaderLength = logbuf.HeaderLength

// Header describes the fragment that a handler was given. For a reassembled
// message it describes the first fragment, with the flags, length and position
// of the whole.
//
// The zero Header describes an empty, unfragmented message at position 0. To test
// a handler with any other, build one with aerontest.Header.
type Header struct {
	frame logbuf.Frame // the only field, as logbuf.As requires
}

// Position returns the stream position just after the fragment.
func (h *Header) Position() int64 { return h.frame.Position() }

// SessionID returns the publisher's session id.
func (h *Header) SessionID() int32 { return h.frame.SessionID() }

// StreamID returns the stream id.
func (h *Header) StreamID() int32 { return h.frame.StreamID() }

// Flags returns [FlagBegin] for a message's first fragment, and [FlagEnd] for its last.
func (h *Header) Flags() uint8 { return h.frame.Flags() }

// ReservedValue returns what the publisher gave OfferReserved or a claim, or 0.
func (h *Header) ReservedValue() int64 { return h.frame.ReservedValue() }

// FrameLength returns the length of the header and payload.
func (h *Header) FrameLength() int { return h.frame.Length() }

// TermID returns the id of the fragment's term.
func (h *Header) TermID() int32 { return h.frame.TermID() }

// TermOffset returns where the fragment starts in its term.
func (h *Header) TermOffset() int32 { return h.frame.TermOffset() }

// InitialTermID returns the id of the term that starts at position 0.
func (h *Header) InitialTermID() int32 { return h.frame.Geometry().InitialTermID() }

// FragmentAssembler turns fragments into whole messages. A message that came in
// one frame is passed on without a copy. One whose start or middle was missed is
// dropped. A handler in front of the assembler may change each fragment's bytes
// and length, such as to strip a checksum, as long as it passes the header on.
//
// The pieces are kept with their image, so one assembler serves any number of
// subscriptions, and nothing needs freeing when a publisher goes.
type FragmentAssembler struct {
	next  FragmentHandler
	state logbuf.Assembler
}

// NewFragmentAssembler returns an assembler that passes whole messages to next.
func NewFragmentAssembler(next FragmentHandler) *FragmentAssembler {
	return &FragmentAssembler{next: next}
}

// OnFragment is the [FragmentHandler] to poll with.
func (a *FragmentAssembler) OnFragment(data []byte, h *Header) {
	func() { // the compiler inlines this literal into the method value, which saves a call for each fragment
		if h.Flags()&logbuf.FlagUnfragmented == logbuf.FlagUnfragmented {
			a.next(data, h)
		} else if message, whole := h.frame.AssembleFor(&a.state, data); whole != nil {
			a.next(message, logbuf.As[Header](whole))
		}
	}()
}

// ControlledFragmentAssembler is [FragmentAssembler] for a controlled poll. A
// message that is aborted is delivered again, whole.
type ControlledFragmentAssembler struct {
	next  ControlledFragmentHandler
	state logbuf.Assembler
}

// NewControlledFragmentAssembler returns an assembler that passes whole messages to next.
func NewControlledFragmentAssembler(next ControlledFragmentHandler) *ControlledFragmentAssembler {
	return &ControlledFragmentAssembler{next: next}
}

// OnFragment is the [ControlledFragmentHandler] to poll with.
func (a *ControlledFragmentAssembler) OnFragment(data []byte, h *Header) (action Action) {
	func() { // as in FragmentAssembler
		if h.Flags()&logbuf.FlagUnfragmented == logbuf.FlagUnfragmented {
			action = a.next(data, h)
		} else if message, whole := h.frame.AssembleFor(&a.state, data); whole != nil {
			action = a.next(message, logbuf.As[Header](whole))
		} else {
			action = Continue
		}
	}()
	return
}
