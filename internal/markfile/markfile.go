// Package markfile writes the file by which an archive or a clustered service shows that it runs. The file keeps
// a second process out of the same directory, and holds the error log that upstream's tools print.
package markfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/errlog"
	"github.com/aeron/aeron/internal/shm"
)

// A file is a header and then an error log.
const (
	HeaderLength   = 8 << 10
	ErrorLogLength = 1 << 20
)

// The offsets of the fields that all mark files have. Times are epoch milliseconds.
const (
	offVersion  = 8
	offActivity = 16
	offStart    = 24
	offPID      = 32
	// Our addition: a copy of the start time, which shows that the writer holds a lock on the file while it lives.
	offLockedStart = HeaderLength - 8
)

// activeFor is how long after its last sign of activity one of upstream's processes counts as running.
const activeFor = 10 * time.Second

// ErrActive means that another process is using the file.
var ErrActive = errors.New("another process is using it")

// File is the mark file of this process. Its methods are safe for any goroutine until Close.
type File struct {
	lock    *os.File
	mapping *shm.Mapping
	errors  *errlog.Writer
}

// Create takes over the mark file at path, or makes it. header is the encoded SBE message, in which Create fills in the
// version, the times and the process id. The errors of the previous run are saved in a text file beside it,
// or else stay in the log.
func Create(path string, header []byte, version int32) (_ *File, err error) {
	f := &File{}
	defer func() {
		if err != nil {
			f.lock.Close()
			err = fmt.Errorf("mark file %s: %w", path, err)
		}
	}()
	if len(header) > offLockedStart {
		return nil, fmt.Errorf("the channels and names take %d bytes, and its header has room for %d", len(header), offLockedStart)
	}
	if f.lock, err = shm.Lock(path, 0o644); errors.Is(err, shm.ErrLocked) {
		return nil, ErrActive
	} else if err != nil {
		return nil, err
	}
	old, err := io.ReadAll(f.lock)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	if err := checkStopped(old, now); err != nil {
		return nil, err
	}
	unsaved := saveErrors(path, old, now)
	// The file never shrinks, because a tool may have it mapped.
	content := make(shm.Buffer, max(len(old), HeaderLength+ErrorLogLength))
	copy(content, header)
	for _, offset := range []int{offActivity, offStart, offLockedStart} {
		content.PutInt64(offset, now.UnixMilli())
	}
	content.PutInt64(offPID, int64(os.Getpid()))
	if _, err := f.lock.WriteAt(content, 0); err != nil {
		return nil, err
	}
	if f.mapping, err = shm.Open(path, true); err != nil {
		return nil, err
	}
	f.errors = errlog.NewWriter(f.mapping.Bytes()[HeaderLength:][:ErrorLogLength])
	for _, e := range unsaved {
		f.errors.Record(e.LastMs, e.Text)
	}
	f.SetInt32(offVersion, version) // last, because it tells tools that the header is complete
	return f, nil
}

// CheckStopped fails with [ErrActive] if one of upstream's processes, which take no lock, is using the mark file at path.
func CheckStopped(path string) error {
	old, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return checkStopped(old, time.Now())
}

func checkStopped(old shm.Buffer, now time.Time) error {
	if len(old) < HeaderLength {
		return nil
	}
	wasLocked := old.Int64(offLockedStart) == old.Int64(offStart)
	if age := now.Sub(lastActivity(old)); !wasLocked && age < activeFor {
		return fmt.Errorf("%w: it was active %v ago, and counts as stopped after %v", ErrActive, age.Round(time.Millisecond), activeFor)
	}
	return nil
}

// saveErrors saves the previous writer's errors. It returns them if it cannot, because a full disk must not prevent the start
// that lets an operator free some.
func saveErrors(path string, old shm.Buffer, now time.Time) (unsaved []errlog.Entry) {
	entries, _ := errlog.Read(old[min(HeaderLength, len(old)):]) // a damaged log must not prevent every later start
	if len(entries) == 0 {
		return nil
	}
	var text []byte
	for _, e := range entries {
		text = fmt.Appendf(text, "%d observations from %s to %s:\n%s\n\n",
			e.Count, time.UnixMilli(e.FirstMs).Format(time.RFC3339), time.UnixMilli(e.LastMs).Format(time.RFC3339), e.Text)
	}
	name := strings.TrimSuffix(path, filepath.Ext(path)) + now.Format("-2006-01-02-15-04-05.000") + "-error.log"
	if err := os.WriteFile(name, text, 0o644); err != nil {
		os.Remove(name)
		return entries
	}
	return nil
}

func lastActivity(header shm.Buffer) time.Time {
	if binary.LittleEndian.Uint16(header[2:]) != 200 { // older files have no SBE header
		return time.UnixMilli(header.Int64(offActivity - 8))
	}
	return time.UnixMilli(header.Int64(offActivity))
}

// SetInt32 changes a field of the header.
func (f *File) SetInt32(offset int, v int32) { f.mapping.Bytes().StoreInt32(offset, v) }

// Touch shows that the process is running. Call it every second.
func (f *File) Touch(now time.Time) { f.mapping.Bytes().StoreInt64(offActivity, now.UnixMilli()) }

// Record adds an error to the log, unless that is full.
func (f *File) Record(text string) { f.errors.Record(time.Now().UnixMilli(), text) }

// Close marks the process as stopped, and lets another take the file.
func (f *File) Close() error {
	f.mapping.Bytes().StoreInt64(offActivity, -1)
	return errors.Join(f.mapping.Retire(), f.lock.Close())
}
