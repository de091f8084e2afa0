package memfs

import (
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

// content is a sparse file. Contents share blocks, which never change.
type content struct {
	blocks map[int64]*[vfs.BlockSize]byte
	size   int64
}

func (c content) clone() content { return content{maps.Clone(c.blocks), c.size} }

// put writes within one block.
func (c *content) put(data []byte, offset int64) {
	block := new([vfs.BlockSize]byte)
	if old := c.blocks[offset/vfs.BlockSize]; old != nil {
		*block = *old
	}
	copy(block[offset%vfs.BlockSize:], data)
	if c.blocks == nil {
		c.blocks = map[int64]*[vfs.BlockSize]byte{}
	}
	c.blocks[offset/vfs.BlockSize], c.size = block, max(c.size, offset+int64(len(data)))
}

// A write changes a stretch of a file, or truncates it at offset.
type write struct {
	offset   int64
	data     []byte
	truncate bool
}

// pieces calls each for the parts of w that lie between multiples of unit.
func (w write) pieces(unit int64, each func(data []byte, offset int64)) {
	for data, offset := w.data, w.offset; len(data) > 0; {
		n := min(int64(len(data)), unit-offset%unit)
		each(data[:n], offset)
		data, offset = data[n:], offset+n
	}
}

func (c *content) apply(w write) {
	w.pieces(vfs.BlockSize, c.put)
	if !w.truncate {
		return
	}
	if c.blocks[w.offset/vfs.BlockSize] != nil {
		c.put(make([]byte, vfs.BlockSize), w.offset)
	}
	maps.DeleteFunc(c.blocks, func(i int64, _ *[vfs.BlockSize]byte) bool { return i*vfs.BlockSize >= w.offset })
	c.size = w.offset
}

type inode struct {
	current, durable content
	unsynced         []write
	lost             bool // a failed sync has dropped writes, so that current never becomes durable by itself
	modified         time.Time
}

func (f *inode) change(w write) {
	f.current.apply(w)
	f.unsynced = append(f.unsynced, w)
}

// writeBack makes some of the unsynced sectors and truncations durable, and forgets the others.
func (f *inode) writeBack(keep func() bool) {
	for _, w := range f.unsynced {
		if w.truncate && keep() {
			f.durable.apply(w)
		}
		w.pieces(vfs.SectorSize, func(data []byte, offset int64) {
			if keep() {
				f.durable.put(data, offset)
			}
		})
	}
	f.unsynced = nil
}

type file struct {
	*inode
	fs               *FS
	name             string
	readOnly, closed bool
}

func (f *file) fault(op string) (partly bool, err error) {
	switch {
	case f.closed:
		panic("memfs: " + op + " of closed file " + f.name)
	case f.readOnly && op != "read":
		return false, fs.ErrPermission
	}
	return f.fs.fault(op, f.name)
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if _, err := f.fault("read"); err != nil {
		return 0, err
	}
	if n = int(min(int64(len(p)), max(0, f.current.size-offset))); n < len(p) {
		err = io.EOF
	}
	write{offset: offset, data: p[:n]}.pieces(vfs.BlockSize, func(piece []byte, offset int64) {
		if block := f.current.blocks[offset/vfs.BlockSize]; block != nil {
			copy(piece, block[offset%vfs.BlockSize:])
		} else {
			clear(piece)
		}
	})
	f.fs.bytesRead += int64(n)
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	partly, err := f.fault("write")
	end := offset + int64(len(p))
	for i := offset; f.fs.faults.Full != nil && err == nil && i < end; i += vfs.BlockSize - i%vfs.BlockSize {
		if f.current.blocks[i/vfs.BlockSize] == nil {
			end, err = i, f.fs.faults.Full
		}
	}
	if partly {
		end = max(offset, (offset+f.fs.random.Int64N(int64(len(p))+vfs.BlockSize))&^(vfs.BlockSize-1))
	} else if err != nil && err != f.fs.faults.Full {
		return 0, err
	}
	p = p[:min(int64(len(p)), end-offset)]
	f.change(write{offset: offset, data: slices.Clone(p)})
	f.modified = f.fs.Now()
	return len(p), err
}

func (f *file) WriteDirect(p []byte, offset int64) (int, error) {
	if offset%vfs.BlockSize != 0 || len(p)%vfs.BlockSize != 0 {
		panic("memfs: unaligned direct write")
	}
	return f.WriteAt(p, offset)
}

func (f *file) Truncate(size int64) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	_, err := f.fault("truncate")
	if err == nil {
		f.change(write{offset: size, truncate: true})
	}
	return err
}

// Sync fails as Linux's does: it drops the writes that it could not make, and the next sync succeeds without them.
func (f *file) Sync(bool) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	_, err := f.fault("sync")
	switch {
	case err == ErrCrashed || f.fs.skips(f.name):
	case err != nil:
		f.lost, f.fs.lostWrite = true, true
		f.writeBack(func() bool { return f.fs.random.IntN(2) == 0 })
	case f.lost:
		f.writeBack(func() bool { return true })
	default:
		f.durable, f.unsynced = f.current.clone(), nil
	}
	return err
}

func (f *file) IsHole(offset int64) bool {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return f.current.blocks[offset/vfs.BlockSize] == nil
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return fs.ErrClosed
	}
	f.closed = true
	f.fs.open--
	return nil
}
