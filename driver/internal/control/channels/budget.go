package channels

import (
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/shm"
	"github.com/aeron/aeron/internal/wire"
)

// defaultImageMemoryCap is the most that images get by default, however large the file system.
const defaultImageMemoryCap = 32 << 30

// imageBudget limits what remote senders can make the driver allocate, so that local
// clients can still add streams.
//
// Its errors hold nothing that a sender chooses freely, so any number of refusals
// take only a few entries of the error log.
type imageBudget struct {
	settings     *settings.Resolved
	counters     *resource.Counters
	maxBytes     int64 // of all images' logs
	maxLoneBytes int64 // of the log of an image that is the only one

	images int
	bytes  int64
}

// newImageBudget returns the budget of a driver whose files are in dir. By default
// images leave half of its file system to local streams. A lone image need leave only
// a fifth, so that upstream's default log of 48 MiB fits a container's 64 MB.
func newImageBudget(s *settings.Resolved, c *resource.Counters, dir string) imageBudget {
	b := imageBudget{settings: s, counters: c, maxBytes: defaultImageMemoryCap, maxLoneBytes: defaultImageMemoryCap}
	if s.MaxImageMemory > 0 {
		b.maxBytes, b.maxLoneBytes = int64(s.MaxImageMemory), int64(s.MaxImageMemory)
	} else if _, total, err := shm.FreeSpace(dir); err == nil && total > 0 { // not every file system has a size
		b.maxBytes, b.maxLoneBytes = min(total/2, defaultImageMemoryCap), total-total/5
	}
	return b
}

func (b *imageBudget) logLength(setup wire.Setup) int64 {
	return int64(logbuf.FileLength(int(setup.TermLength), b.settings.FilePageSize))
}

// admit counts an image on e against the limits, or says which limit forbids it.
func (b *imageBudget) admit(e *receiveEndpoint, setup wire.Setup) error {
	s, length, maxBytes := b.settings, b.logLength(setup), b.maxBytes
	if b.images == 0 {
		maxBytes = b.maxLoneBytes
	}
	switch {
	case e.sessions[setup.StreamID] >= s.StreamSessionLimit:
		return fmt.Errorf("the stream is at its session limit of %d (aeron.driver.stream.session.limit)", s.StreamSessionLimit)
	case b.images >= s.MaxImages:
		return fmt.Errorf("the driver is at its limit of %d images (aeron.driver.image.limit)", s.MaxImages)
	case int(setup.TermLength) > s.MaxImageTermLength:
		return fmt.Errorf("its term length of %d is over the limit of %d (aeron.driver.image.term.length.limit)", setup.TermLength, s.MaxImageTermLength)
	case b.bytes+length > maxBytes:
		return fmt.Errorf("its log would take the images past their limit of %d bytes (aeron.driver.image.memory.limit); "+
			"lower the publication's term-length, or give the receiving driver more space", maxBytes)
	case setup.MTU > e.window(setup):
		return fmt.Errorf("mtuLength=%d > initialWindowLength=%d; raise rcv-wnd, or lower the publication's mtu", setup.MTU, e.window(setup))
	}
	e.sessions[setup.StreamID]++
	b.images++
	b.bytes += length
	return nil
}

// checkCounters keeps the last eighth of the counters for local clients.
func (b *imageBudget) checkCounters() error {
	if free, capacity := b.counters.Available(); free < capacity/8 {
		return fmt.Errorf("the last eighth of the driver's %d counters is kept for its own clients (aeron.counters.buffer.length)", capacity)
	}
	return nil
}

// release undoes admit, except for the count of sessions: see endSession.
func (b *imageBudget) release(setup wire.Setup) {
	b.images--
	b.bytes -= b.logLength(setup)
}

// window returns the most that an image on e lets its sender have in flight.
func (e *receiveEndpoint) window(setup wire.Setup) int32 {
	return int32(min(e.params.Window, int(setup.TermLength/2)))
}

// endSession stops counting an image against its stream's session limit.
func (e *receiveEndpoint) endSession(streamID int32) {
	if e.sessions[streamID]--; e.sessions[streamID] == 0 {
		delete(e.sessions, streamID)
	}
}
