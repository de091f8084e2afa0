package shm

import (
	"errors"
	"io/fs"
	"os"
)

// ErrLocked is returned by [Lock] when somebody else holds the lock.
var ErrLocked = errors.New("locked by another process")

// Lock takes an exclusive lock on the file at path, creating it if need be,
// without waiting. Closing the file releases the lock, and so does the death
// of the process. Two calls in one process exclude each other too.
func Lock(path string, perm fs.FileMode) (*os.File, error) {
	f, err := openFile(path, os.O_RDWR|os.O_CREATE, perm)
	if err != nil {
		return nil, err
	}
	if err := lock(f); err != nil {
		_ = f.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return f, nil
}
