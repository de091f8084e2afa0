package channels

import (
	"fmt"

	"github.com/aeron/aeron/driver/settings"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/shm"
	"github.com/aeron/aeron/internal/wire"
)

// defaultImageMemoryCap caps the default limit on the bytes of all images.
const defaultImageMemoryCap = 32 << 30

// maxImageMemory returns the limit on the bytes of all images in dir. By default
// they leave half of its file system to local streams.
func maxImageMemory(s *settings.Resolved, dir string) int64 {
	if s.MaxImageMemory > 0 {
		return int64(s.MaxImageMemory)
	}
	if _, total, err := shm.FreeSpace(dir); err == nil && total > 0 { // not every file system has a size
		return min(total/2, defaultImageMemoryCap)
	}
	return defaultImageMemoryCap
}

// imageBudget limits what remote senders can make the driver allocate.
//
// Its errors hold nothing that a sender chooses freely, so that refusals, however
// many, take few entries of the error log.
type imageBudget struct {
	settings *settings.Resolved
	maxBytes int64

	images, bytes int
}

// admit takes the room for an image on e, or says which limit forbids it.
func (b *imageBudget) admit(e *receiveEndpoint, setup wire.Setup) error {
	s := b.settings
	length := logbuf.FileLength(int(setup.TermLength), s.FilePageSize)
	var cause string
	switch {
	case e.sessions[setup.StreamID] >= s.StreamSessionLimit:
		cause = fmt.Sprintf("the stream is at its session limit of %d (aeron.driver.stream.session.limit)", s.StreamSessionLimit)
	case b.images >= s.MaxImages:
		cause = fmt.Sprintf("the driver is at its limit of %d images (Config.MaxImages)", s.MaxImages)
	case int(setup.TermLength) > s.MaxImageTermLength:
		cause = fmt.Sprintf("its term length of %d is over the limit of %d (Config.MaxImageTermLength)", setup.TermLength, s.MaxImageTermLength)
	case int64(b.bytes)+int64(length) > b.maxBytes:
		cause = fmt.Sprintf("its log would take the images past their limit of %d bytes (Config.MaxImageMemory)", b.maxBytes)
	case setup.MTU > e.window(setup):
		cause = fmt.Sprintf("mtuLength=%d > initialWindowLength=%d; raise rcv-wnd, or lower the publication's mtu", setup.MTU, e.window(setup))
	default:
		e.sessions[setup.StreamID]++
		b.images++
		b.bytes += length
		return nil
	}
	return fmt.Errorf("a session of stream %d was refused: %s: channel=%s", setup.StreamID, cause, e.params.Text)
}

// window returns the most that an image on e lets its sender have in flight.
func (e *receiveEndpoint) window(setup wire.Setup) int32 {
	return int32(min(e.params.Window, int(setup.TermLength/2)))
}

// endSession returns an image's place among its stream's sessions.
func (e *receiveEndpoint) endSession(streamID int32) {
	if e.sessions[streamID]--; e.sessions[streamID] == 0 {
		delete(e.sessions, streamID)
	}
}

// release returns the rest of what admit took.
func (b *imageBudget) release(termLength int) {
	b.images--
	b.bytes -= logbuf.FileLength(termLength, b.settings.FilePageSize)
}
