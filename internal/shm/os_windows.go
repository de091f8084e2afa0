package shm

import (
	"errors"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

func mapFile(f *os.File, length int, writable bool) (Buffer, error) {
	protect, access := uint32(windows.PAGE_READONLY), uint32(windows.FILE_MAP_READ)
	if writable {
		protect, access = windows.PAGE_READWRITE, windows.FILE_MAP_WRITE
	}
	section, err := windows.CreateFileMapping(windows.Handle(f.Fd()), nil, protect, 0, 0, nil)
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(section) // the view keeps the section alive
	addr, err := windows.MapViewOfFile(section, access, 0, 0, uintptr(length))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&addr)), length), nil
}

func unmap(b Buffer) error { return windows.UnmapViewOfFile(uintptr(unsafe.Pointer(&b[0]))) }

// blank does nothing. Windows must unmap a view before it can map another there,
// and an access in between would crash the program.
func blank(Buffer) error { return nil }

// reserve has nothing to do: a file that is not marked sparse gets all its
// storage when its length is set.
func reserve(*os.File, int64, int64) error { return nil }

func touch(b Buffer) {
	for off := 0; off+4 <= len(b); off += os.Getpagesize() {
		b.LoadInt32(off)
	}
}

func lock(f *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

func spaceError(err error) error {
	if errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) {
		return ErrNoSpace
	}
	return err
}

// FreeSpace returns the bytes that this user can still allocate, and the size
// of the file system that holds dir.
func FreeSpace(dir string) (free, total int64, err error) {
	var available, size uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &available, &size, nil)
	}
	if err != nil {
		return 0, 0, &fs.PathError{Op: "GetDiskFreeSpaceEx", Path: dir, Err: err}
	}
	return int64(available), int64(size), nil
}
