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
	// The last frame read that has a payload lies between these.
	dataStart, dataEnd int64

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
		checked, more = c.checkGroup(buf[n:], starts-n, sum, ids)
		n += checked
	}
	if n == 0 {
		return c.readOther(buf, room, p, sum)
	}
	return Block{Frames: buf[:n]}, nil
}

// frameEntry is a frame of a group: where it ends, and the checksum that was stored in it.
type frameEntry struct {
	end    int32
	stored uint32
}

// checkGroup moves past some sound frames of data, and returns their length and whether more may follow.
// A group is short enough to stay in the processor's first cache between the passes.
func (c *cursor) checkGroup(frames []byte, starts int, sum Checksum, ids uint64) (n int, more bool) {
	var entries [128]frameEntry
	group, combined := walk(entries[:], frames, starts, c.place(c.position))
	group = group[:sum.countSound(frames, group, combined)]
	dataStart, dataEnd := 0, 0
	for _, f := range group {
		le.PutUint64(frames[n+offSession:], ids)
		if int(f.end)-n > headerLength {
			dataStart, dataEnd = n, int(f.end)
		}
		n = int(f.end)
	}
	if dataEnd > 0 {
		c.dataStart, c.dataEnd = c.position+int64(dataStart), c.position+int64(dataEnd)
	}
	c.position += int64(n)
	return n, len(group) == len(entries) && n < starts
}

// walk fills group with the whole frames of data that begin below starts and belong at p. It clears their checksum fields.
// combined is the CRC-32C that they have together, if each has a [FrameCRC32C]. It costs nothing beside the wait for each header.
func walk(group []frameEntry, frames []byte, starts int, p place) (_ []frameEntry, combined uint32) {
	n, shifts := 0, castagnoliShifts()
	for i := range group {
		if n >= starts || n+headerLength > len(frames) {
			return group[:i], combined
		}
		header := frames[n : n+headerLength : n+headerLength]
		space := frameSpace(header)
		if n += space; !p.holds(header) || isPadding(header) || n > len(frames) {
			return group[:i], combined
		}
		stored := le.Uint32(header[offSession:])
		group[i], combined, p.offset = frameEntry{int32(n), stored}, shifts.combine(combined, stored, space), p.offset+space
		le.PutUint32(header[offSession:], 0)
	}
	return group, combined
}

// countSound returns how many frames of a group, from the first, have the right checksum.
func (c Checksum) countSound(frames []byte, group []frameEntry, combined uint32) int {
	if c == NoChecksum || len(group) == 0 || c == FrameCRC32C && c.of(frames[:group[len(group)-1].end]) == combined {
		return len(group)
	}
	n := 0
	for i, f := range group {
		if c.ofData(frames[n:f.end]) != f.stored {
			return i
		}
		n = int(f.end)
	}
	return len(group)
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
