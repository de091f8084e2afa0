package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

// SyncLevel says what recorded data must survive. The values are upstream's.
type SyncLevel int

// The levels.
const (
	SyncNone SyncLevel = iota // the death of the process
	SyncData                  // a power cut too
	SyncAll                   // and so must the files' times
)

// disk is the directory, synced as the level asks.
type disk struct {
	vfs.FS
	level SyncLevel
}

func (d disk) syncFile(f vfs.File) error {
	if d.level == SyncNone {
		return nil
	}
	return f.Sync(d.level == SyncAll)
}

func (d disk) syncSegment(name string) error {
	f, err := d.Open(name, vfs.Update)
	if err != nil {
		return err
	}
	return errors.Join(d.syncFile(f), f.Close())
}

func (d disk) syncDir() error {
	if d.level == SyncNone {
		return nil
	}
	return d.Sync()
}

func (d disk) exists(name string) (bool, error) {
	_, _, err := d.Stat(name)
	return err == nil, ignoreMissing(err)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// readAt fills b, with zeros from where the file ends.
func readAt(f vfs.File, b []byte, offset int64) error {
	n, err := f.ReadAt(b, offset)
	if err == io.EOF {
		clear(b[n:])
		return nil
	}
	return err
}

func (d disk) readFile(name string) ([]byte, error) {
	f, err := d.Open(name, vfs.Read)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, _, err := d.Stat(name)
	if err != nil {
		return nil, err
	}
	if size > maxCatalogLength {
		return nil, fmt.Errorf("it is %d bytes long, and the limit is %d", size, maxCatalogLength)
	}
	data := make([]byte, size)
	return data, readAt(f, data, 0)
}

// replaceFile replaces a file's content in one step. It syncs at any level, or else a power cut could lose the old content too.
func (d disk) replaceFile(name string, data []byte) error {
	if err := d.stage(name, data, 0); err != nil {
		return err
	}
	return d.install(name)
}

const stagedSuffix = ".new"

// stage is the half of replaceFile that leaves the file alone. It pads the content to minLength.
func (d disk) stage(name string, data []byte, minLength int64) error {
	f, err := d.Open(name+stagedSuffix, vfs.Replace)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil && int64(len(data)) < minLength {
		err = f.Truncate(minLength)
	}
	if err == nil {
		err = f.Sync(false)
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = d.Remove(name + stagedSuffix) // only to free the space
	}
	return err
}

func (d disk) install(name string) error {
	if err := d.Rename(name+stagedSuffix, name); err != nil {
		return err
	}
	return d.Sync()
}

// openSegment opens the segment that holds position for writing, and makes it if it is missing. It erases what lies
// from position on, and makes all that durable.
func (d disk) openSegment(r *Descriptor, position int64) (vfs.File, error) {
	base := r.segmentBase(position)
	f, err := d.Open(segmentName(r.ID, base), vfs.Update)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = d.Open(segmentName(r.ID, base), vfs.Replace)
	}
	if err != nil {
		return nil, err
	}
	if err = f.Truncate(position - base); err == nil {
		err = f.Truncate(int64(r.SegmentLength))
	}
	if err == nil {
		err = d.syncFile(f)
	}
	if err == nil {
		err = d.syncDir()
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// eraseFrom is openSegment for a caller that has nothing to write.
func (d disk) eraseFrom(r *Descriptor, position int64) error {
	f, err := d.openSegment(r, position)
	if err != nil {
		return err
	}
	return f.Close()
}

// segmentFile is the name of a segment, and the position at which it begins.
type segmentFile struct {
	name string
	base int64
}

// listSegments returns a recording's files, in no order.
func (d disk) listSegments(id int64) (files []segmentFile, err error) {
	names, err := d.List()
	prefix := fmt.Sprint(id, "-")
	for _, name := range names {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		if _, base, ok := parseSegmentName(name); ok {
			files = append(files, segmentFile{name, base})
		}
	}
	return files, err
}

// removeSegments removes the files of a recording that begin between two positions.
func (d disk) removeSegments(id, from, to int64) error {
	files, err := d.listSegments(id)
	for _, f := range files {
		if err == nil && f.base >= from && f.base < to {
			err = ignoreMissing(d.Remove(f.name))
		}
	}
	if err != nil {
		return err
	}
	return d.syncDir()
}

// eraseAfter erases what a writer that ended at position may have left beyond it: in that segment, and the next one,
// which is still empty.
func (d disk) eraseAfter(r *Descriptor, position int64) error {
	if err := ignoreMissing(d.Remove(segmentName(r.ID, r.segmentEnd(position)))); err != nil {
		return err
	}
	return d.eraseFrom(r, position)
}
