//go:build unix

package shm

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Flags of macOS's F_PREALLOCATE. This file builds on Linux too, so that it can be tested there.
const (
	allocateAll     = 0x4
	allocatePersist = 0x8 // keep the space when the descriptor is closed; since macOS 13
)

// preallocate makes an F_PREALLOCATE call with the best flags that the system accepts.
func preallocate(call func(flags uint32) error) error {
	for flags := uint32(allocateAll | allocatePersist); ; {
		switch err := call(flags); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EINVAL) && flags != allocateAll:
			flags = allocateAll
		case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOTTY), errors.Is(err, errors.ErrUnsupported):
			return nil // this file system allocates only when it is written to
		default:
			return spaceError(err)
		}
	}
}
