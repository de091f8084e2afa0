package netimage

import (
	"net/netip"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

// takesSlices reports whether the sender is to be offered slices. Loss that is injected at given offsets
// is defined on datagrams of whole frames.
func (m *Image) takesSlices() bool {
	return m.env.Settings.FixedLoss == nil && m.env.Settings.MultiGapLoss == nil
}

// OnSlice is OnData for a slice. The log gets only frames that are whole and checked, and stamp sees them first.
func (m *Image) OnSlice(s *wire.Slice, stamp func(frames []byte), via Transport, from netip.AddrPort, now clock.Mono) bool {
	m.received += uint32(wire.SliceHeaderLength + len(s.Lead.Bytes) + len(s.Frames) + len(s.Trail.Bytes))
	if !m.fits(&s.Lead) || !m.fits(&s.Trail) {
		return false
	}
	if len(s.Lead.Bytes) > 0 && !m.addPiece(&s.Lead, stamp, via, from, now) {
		return false
	}
	if len(s.Frames) > 0 {
		stamp(s.Frames)
		if !m.onFrames(&s.Data, s.Frames, via, from, now) {
			return false
		}
	}
	return len(s.Trail.Bytes) == 0 || m.addPiece(&s.Trail, stamp, via, from, now)
}

// fits reports whether a piece is absent, or of a frame that the stream can have.
func (m *Image) fits(p *wire.Piece) bool {
	f := &p.Frame
	return len(p.Bytes) == 0 || f.Space <= m.config.Setup.MTU && int(f.TermOffset+f.Space) <= m.log.TermLength()
}

// addPiece keeps a piece, and takes its frame if that is now complete. It reports false for a bad frame.
func (m *Image) addPiece(p *wire.Piece, stamp func([]byte), via Transport, from netip.AddrPort, now clock.Mono) bool {
	frame := m.pieces.Add(p, from)
	if frame == nil {
		return true
	}
	// ParseSlice has compared the frame's header with its place and length.
	var d wire.Data
	if !wire.ParseData(frame, &d) {
		return false
	}
	stamp(frame)
	return m.onFrames(&d, frame, via, from, now)
}
