package vfs

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

type file struct {
	*os.File
	direct   bool // O_DIRECT is set
	noDirect bool // the file system has refused it
}

func (f *file) WriteDirect(p []byte, offset int64) (int, error) {
	if !f.noDirect && f.setDirect(true) == nil {
		if n, err := f.File.WriteAt(p, offset); !errors.Is(err, unix.EINVAL) {
			return n, err
		}
	}
	f.noDirect = true
	return f.WriteAt(p, offset)
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.setDirect(false); err != nil {
		return 0, err
	}
	return f.File.WriteAt(p, offset)
}

func (f *file) setDirect(direct bool) error {
	if direct == f.direct {
		return nil
	}
	flags := 0
	if direct {
		flags = unix.O_DIRECT
	}
	if _, err := unix.FcntlInt(f.Fd(), unix.F_SETFL, flags); err != nil {
		return &fs.PathError{Op: "fcntl", Path: f.Name(), Err: err}
	}
	f.direct = direct
	return nil
}

func (f *file) Sync(times bool) error {
	if times {
		return f.File.Sync()
	}
	for {
		switch err := unix.Fdatasync(int(f.Fd())); err {
		case nil:
			return nil
		case unix.EINTR:
		default:
			return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
		}
	}
}

func (f *file) IsHole(offset int64) bool {
	hole, err := f.Seek(offset, unix.SEEK_HOLE)
	return err == nil && hole == offset
}
