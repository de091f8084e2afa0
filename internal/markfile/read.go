package markfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/aeron/aeron/internal/errlog"
	"github.com/aeron/aeron/internal/shm"
)

// ReadErrors returns the error log of the mark file at path, whether or not its writer
// is running. If the log is damaged, it also returns what precedes the damage.
func ReadErrors(path string) ([]errlog.Entry, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() < HeaderLength {
		return nil, fmt.Errorf("%s is not a mark file", path)
	}
	mapping, err := shm.Open(path, false)
	if err != nil {
		return nil, err
	}
	content := mapping.Bytes()
	entries, err := errlog.Read(content[min(HeaderLength, len(content)):])
	return entries, errors.Join(err, mapping.Unmap())
}

// ActiveFor returns how much longer upstream's programs will take the writer of the mark file at path to be running, if it has died.
func ActiveFor(path string) time.Duration {
	f, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer f.Close()
	header := make(shm.Buffer, HeaderLength)
	if _, err := io.ReadFull(f, header); err != nil {
		return 0
	}
	const margin = 10 * time.Millisecond
	return max(0, min(time.Until(lastActivity(header)), 0)+activeFor+margin)
}
