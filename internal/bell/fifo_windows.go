package bell

import "io/fs"

// Windows has no FIFOs in its file systems. No bell can be made, so every party
// gets the slot None and polls on a timer, as it does with upstream's peers.

// Create returns [ErrUnsupported].
func Create(dir string, slot Slot, _ fs.FileMode) error {
	return &fs.PathError{Op: "mkfifo", Path: path(dir, slot), Err: ErrUnsupported}
}

// Board cannot be opened on Windows.
type Board struct{ Silent }

// Open returns [ErrUnsupported].
func Open(string) (*Board, error) { return nil, ErrUnsupported }

// Close does nothing.
func (*Board) Close() error { return nil }

// Listener cannot be opened on Windows.
type Listener struct{}

// Listen returns [ErrUnsupported].
func Listen(string, Slot) (*Listener, error) { return nil, ErrUnsupported }

// Fd returns no descriptor.
func (*Listener) Fd() int { return -1 }

// Drain finds no tokens.
func (*Listener) Drain(func(int64)) int { return 0 }

// Waiter returns nil.
func (*Listener) Waiter(func(int64)) *Waiter { return nil }

// Close does nothing.
func (*Listener) Close() error { return nil }
