package store

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

// A Block is a run of whole frames of one term.
type Block struct {
	// Frames is frames of data. For padding it is empty.
	Frames []byte
	// Padding is the length, header included, of a frame of padding.
	Padding int
}

// cursor reads a recording's frames in order, and checks each. Replay, recovery and verification all read through it.
type cursor struct {
	disk
	Descriptor
	spans    []span
	foreign  Checksum
	position int64
	dataEnd  int64 // of the last frame read that has a payload

	file vfs.File
	base int64
}

func (c *cursor) close() {
	if c.file != nil {
		c.file.Close()
		c.file = nil
	}
}

func (c *cursor) damaged(format string, args ...any) error {
	return &DamageError{c.ID, c.position, fmt.Sprintf(format, args...)}
}

// fill reads from the cursor's position, within its segment.
func (c *cursor) fill(b []byte) (err error) {
	if base := c.segmentBase(c.position); c.file == nil || c.base != base {
		c.close()
		name := segmentName(c.ID, base)
		if c.file, err = c.Open(name, vfs.Read); errors.Is(err, fs.ErrNotExist) {
			return c.damaged("the segment file %s is missing", c.Path(name))
		}
		c.base = base
	}
	if err == nil {
		err = readAt(c.file, b, c.position-c.base)
	}
	if err != nil {
		return failed(err, "cannot read recording %d at position %d", c.ID, c.position)
	}
	return nil
}

// atFrame reports whether a frame begins at the cursor's position.
func (c *cursor) atFrame() (bool, error) {
	header, p := make([]byte, headerLength), c.place(c.position)
	err := c.fill(header)
	return err == nil && p.holds(header), err
}

// read reads the sound frames that begin below limit, end by end, and fit in buf. It gives each the ids, which are
// the session's and then the stream's as a little-endian word. Damage is an error once the frames before it have been read.
func (c *cursor) read(buf []byte, limit, end int64, ids uint64) (Block, error) {
	sum, sumEnd := checksumAt(c.spans, c.position, c.foreign)
	p := c.place(c.position)
	room := int(min(end-c.position, int64(p.limit-p.offset)))
	starts := int(min(limit, sumEnd, c.position+int64(room)) - c.position)
	if starts <= 0 {
		return Block{}, nil
	}
	buf = buf[:min(len(buf), room, starts+MaxFrameLength)]
	if len(buf) < headerLength {
		return Block{}, fmt.Errorf("a buffer of %d bytes holds no frame", len(buf))
	}
	if err := c.fill(buf); err != nil {
		return Block{}, err
	}
	n := 0
	for more := true; more; {
		var checked int
		checked, more = c.checkGroup(buf[n:], starts-n, &p, sum, ids)
		n += checked
	}
	if n == 0 {
		return c.readOther(buf, room, c.place(c.position), sum)
	}
	return Block{Frames: buf[:n]}, nil
}

// checkGroup moves past some sound frames of data, and returns their length and whether more may follow.
//
// It walks the headers first. A checksum that is computed just after its field was cleared has to
// wait for that store, and so cannot overlap the previous frame's: that costs short frames a third of the rate.
func (c *cursor) checkGroup(frames []byte, starts int, p *place, sum Checksum, ids uint64) (n int, more bool) {
	var group [64]struct {
		end    int32
		stored uint32
	}
	count := 0
	for ; count < len(group) && n < starts && n+headerLength <= len(frames); count++ {
		frame := frames[n:]
		space := frameSpace(frame)
		if !p.holds(frame) || isPadding(frame) || space > len(frame) {
			break
		}
		n, p.offset = n+space, p.offset+space
		group[count].end, group[count].stored = int32(n), le.Uint32(frame[offSession:])
		le.PutUint32(frame[offSession:], 0)
	}
	n, more = 0, count == len(group)
	for _, f := range group[:count] {
		frame := frames[n:f.end]
		if sum != NoChecksum && sum.ofData(frame) != f.stored {
			more = false
			break
		}
		le.PutUint64(frame[offSession:], ids)
		if n = int(f.end); len(frame) > headerLength {
			c.dataEnd = c.position + int64(n)
		}
	}
	c.position += int64(n)
	return n, more
}

// readOther deals with a frame that is not sound data: it is padding, or an error.
func (c *cursor) readOther(frame []byte, room int, p place, sum Checksum) (Block, error) {
	space := frameSpace(frame)
	switch {
	case !p.holds(frame):
		return Block{}, c.damaged("%s", p.mismatch(frame))
	case space > room:
		return Block{}, c.damaged("a frame of %d bytes runs past the end of the recording", space)
	case isPadding(frame) && sum.matches(frame[:headerLength]):
		c.position += int64(space)
		return Block{Padding: int(le.Uint32(frame))}, nil
	case !isPadding(frame) && space > len(frame):
		return Block{}, c.damaged("a frame of %d bytes is longer than the MTU, %d", space, c.MTU)
	}
	return Block{}, c.damaged("checksum mismatch in a frame of %d bytes", le.Uint32(frame))
}

// skipTo checks the frames up to end. After an error the cursor is at the frame that caused it.
func (c *cursor) skipTo(end int64) error {
	buf := getBuffer()
	defer putBuffer(buf)
	// Short reads come first, because recovery usually finds nothing to read.
	for length := MaxFrameLength; c.position < end; length = min(2*length, len(buf)) {
		if _, err := c.read(buf[:length], end, end, 0); err != nil {
			return err
		}
	}
	return nil
}
