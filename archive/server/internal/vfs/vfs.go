// Package vfs is the little that the archive's storage needs of a directory of files. [Dir] is a real directory.
// Package memfs has one in memory that loses power and fails calls, for tests.
package vfs

import (
	"io"
	"time"
)

// BlockSize is the alignment, of the offset, the length and the memory, that [File.WriteDirect] needs.
const BlockSize = 4096

// SectorSize is the length of what a disk writes whole or not at all.
const SectorSize = 512

// Mode says how a file is opened.
type Mode int

// The modes.
const (
	Read    Mode = iota // an existing file, for reading
	Update              // an existing file, for reading and writing
	Replace             // a new or emptied file, for reading and writing
)

// FS is one directory. A new, renamed or removed name survives a power cut only after Sync.
// A missing file is [io/fs.ErrNotExist]. All methods are safe for any goroutine.
type FS interface {
	Open(name string, mode Mode) (File, error)
	Stat(name string) (size int64, modified time.Time, err error)
	Rename(from, to string) error
	Remove(name string) error
	List() ([]string, error)
	Sync() error
	// Path returns the name by which the user knows a file.
	Path(name string) string
}

// File is an open file. What was written survives a power cut only after Sync. Until then each sector
// of 512 bytes may hold any of its versions, whatever its neighbours hold.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// WriteDirect is WriteAt that bypasses the page cache if it can. One goroutine at a time may call it.
	WriteDirect(p []byte, offset int64) (int, error)
	Truncate(size int64) error
	// Sync makes the content and the length durable, and with times the file's times too.
	Sync(times bool) error
	// IsHole reports whether the block at offset is known never to have been written.
	IsHole(offset int64) bool
}
