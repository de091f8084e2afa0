// Package fdlimit handles a process's limit on open files: it names the limit in errors, and keeps the
// last few descriptors free for short uses, such as making a log.
package fdlimit

import (
	"errors"
	"fmt"
	"syscall"
)

// reserve is how many descriptors, just below the limit, are kept for short uses.
const reserve = 16

// Reserved reports whether fd is one of the last descriptors, which must not be held for long. The
// system hands out the lowest free descriptor, so getting one of these means that few are left.
func Reserved(fd int) bool { return uint64(fd)+reserve >= limit() }

// Exhausted reports whether err is due to a lack of descriptors.
func Exhausted(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// Explain adds the limit and its remedy to an error that is due to a lack of descriptors. It returns
// any other error, and nil, unchanged.
func Explain(err error) error {
	if _, explained := errors.AsType[explainedError](err); explained || !Exhausted(err) {
		return err
	}
	if errors.Is(err, syscall.ENFILE) {
		return explainedError{fmt.Errorf("%w: raise the system's limit on open files (fs.file-max on Linux)", err)}
	}
	return explainedError{fmt.Errorf("%w: the process has reached its limit of %d open files; raise it with ulimit -n or LimitNOFILE", err, limit())}
}

type explainedError struct{ error }

func (e explainedError) Unwrap() error { return e.error }
