package store

import (
	"errors"
	"fmt"

	"github.com/aeron/aeron/internal/shm"
)

// The kinds of error, for [errors.Is]. Where upstream's clients or tests look for a text, an error has that text.
var (
	ErrUnknown   = errors.New("unknown recording")
	ErrActive    = errors.New("the recording is being written or replayed")
	ErrPosition  = errors.New("invalid position")
	ErrExtension = errors.New("the stream does not continue the recording")
	ErrTruncated = errors.New("the recording was truncated during the replay")
	ErrNoSpace   = shm.ErrNoSpace
	ErrDamaged   = errors.New("damaged")
	ErrClosed    = errors.New("the archive is closed")
)

// The kinds of what a start reports.
var (
	errDropped = errors.New("recovery dropped an unsound tail")
	errNoEntry = fmt.Errorf("%w: segments have no entry", ErrDamaged)
)

// kindError gives an error a kind, and leaves its text alone.
type kindError struct {
	error
	kind error
}

func (e kindError) Unwrap() []error { return []error{e.error, e.kind} }

func errorf(kind error, format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), kind}
}

// failed adds to an error of the file system what was being done.
func failed(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf(format+": %w", append(args, err)...)
	if shm.IsNoSpace(err) {
		return kindError{err, ErrNoSpace}
	}
	return err
}

// DamageError says where recorded data cannot be read as it was written. It is an [ErrDamaged].
type DamageError struct {
	RecordingID, Position int64
	Reason                string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("recording %d is damaged at position %d: %s", e.RecordingID, e.Position, e.Reason)
}

func (e *DamageError) Unwrap() error { return ErrDamaged }
