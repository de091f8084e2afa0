package logbuf

import (
	"io"
	"os"
	"syscall"

	"github.com/aeron/aeron/internal/shm"
)

// Status is what a monitor wants of a log's metadata.
type Status struct {
	Geometry
	Position         int64 // the producer's
	Window, MTU      int   // the window is half a term if the driver did not record it
	ReceiverWindow   int   // of an image; 0 if the driver did not record it
	Connected, Ended bool
	Reason           Reason
	Trouble          Trouble
	Blocker          Blocker
}

// StatusReader reads the status of many logs, several times faster than mapping each. It belongs to one goroutine.
type StatusReader struct{ page shm.Buffer }

// Read returns the status of the log at path.
func (r *StatusReader) Read(path string) (Status, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // the flag spares os four system calls
	if err != nil {
		return Status{}, err
	}
	defer f.Close()
	if r.page == nil {
		r.page = shm.Heap(MetadataLength)
	}
	at, err := f.Seek(-MetadataLength, io.SeekEnd)
	if err == nil {
		_, err = io.ReadFull(f, r.page)
	}
	if err != nil {
		return Status{}, err
	}
	termLength, mtu := int(r.page.Int32(offTermLength)), int(r.page.Int32(offMTU))
	if err := checkShape(int(at)+MetadataLength, termLength, mtu, int(r.page.Int32(offPageSize))); err != nil {
		return Status{}, err
	}
	l := Log{Geometry: NewGeometry(r.page.Int32(offInitialTermID), termLength), meta: r.page, extended: r.page.Int32(offMagic) == magic}
	s := Status{
		Geometry: l.Geometry, Position: l.ProducerPosition(), Window: int(r.page.Int32(offWindow)), MTU: mtu,
		Connected: l.Connected(), Ended: l.EndOfStream() != NoEndOfStream || l.Revoked(), Reason: l.Reason(), Blocker: l.Blocker(),
		Trouble: l.Trouble(), ReceiverWindow: int(r.page.Int32(offWindow + 4)),
	}
	if s.Window <= 0 || s.Window > termLength/2 {
		s.Window = termLength / 2
	}
	return s, nil
}
