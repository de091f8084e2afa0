package resource

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/home"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/shm"
)

// A log that starts with more than largeLog bytes of storage is made in a lane of its
// own, so that it does not delay the small ones.
const largeLog = 32 << 20

// Logs makes and deletes log files. Only the conductor calls its methods.
type Logs struct {
	Dir      *home.Dir
	Settings *settings.Resolved
	System   *counters.System
	Workers  *Workers
	Polled   *PollSet
	Report   func(error) // must be safe from any goroutine

	undeleted []string
}

// Log is a log file that the driver has made.
type Log struct {
	*logbuf.Log
	logs    *Logs
	growth  *growth // nil once all storage is reserved
	deleted bool
}

// Path returns the name by which clients open the log.
func (l *Log) Path() string { return l.Mapping().Path() }

// PendingLog is a task's request for a log. The zero value is ready to use.
type PendingLog struct {
	future  task.Future[*Log]
	started bool
}

// Await returns a new log, or [task.ErrWait]. Unless the task calls Keep, the
// log is deleted when it ends.
func (o *PendingLog) Await(t *task.Task, s *Logs, p logbuf.Params) (*Log, error) {
	if !o.started {
		o.started = true
		t.Defer(func() {
			if l, ok := o.future.Take(); ok {
				l.Delete()
			}
		})
	}
	p.PageSize = s.Settings.FilePageSize
	p.SendBuffer.Default, p.ReceiveBuffer.Default = s.Settings.SystemSndBuf, s.Settings.SystemRcvBuf
	lane := s.Workers.files
	if !p.Sparse && logbuf.Partitions*p.TermLength > largeLog || p.Kind == logbuf.KindConcurrent && p.TermLength > largeLog {
		lane = s.Workers.largeFiles
	} else if p.Kind == logbuf.KindImage {
		lane = s.Workers.images // so that remote senders cannot keep local clients waiting
	}
	return o.future.Await(t, lane, func() (*Log, error) { return s.create(p) })
}

// Keep stops the log from being deleted when the task ends.
func (o *PendingLog) Keep() { o.future.Take() }

// create makes a log file. It runs on a worker.
func (s *Logs) create(p logbuf.Params) (*Log, error) {
	if err := s.Workers.ctx.Err(); err != nil {
		return nil, err
	}
	length := logbuf.FileLength(p.TermLength, p.PageSize)
	if !s.Settings.SkipStorageChecks {
		if err := s.checkSpace(p, length); err != nil {
			return nil, err
		}
	}
	subdirectory := home.Publications
	if p.Kind == logbuf.KindImage {
		subdirectory = home.Images
	}
	m, err := shm.Create(s.Dir.LogPath(subdirectory, p.RegistrationID), length, s.Dir.Perm())
	if err != nil {
		return nil, err
	}
	l := &Log{logs: s}
	if err := l.fill(m, p); err != nil {
		undoErr := errors.Join(m.Unmap(), os.Remove(m.Path()))
		if errors.Is(err, shm.ErrNoSpace) {
			err = s.noSpace(p, length)
		}
		return nil, errors.Join(err, undoErr)
	}
	s.System[counters.BytesMapped].Add(int64(length))
	return l, nil
}

// fill gives a new file its storage and metadata.
func (l *Log) fill(m *shm.Mapping, p logbuf.Params) (err error) {
	length := len(m.Bytes())
	from := 0
	if p.Sparse {
		from = length - logbuf.MetadataLength
	}
	if err := m.Reserve(from, length-from); err != nil {
		return err
	}
	m.Touch(from, length-from)
	if l.Log, err = logbuf.Init(m.Bytes(), m, p); err != nil || !p.Sparse {
		return err
	}
	return l.startGrowing(p)
}

func (s *Logs) checkSpace(p logbuf.Params, length int) error {
	free, total, err := shm.FreeSpace(s.Dir.Path())
	switch {
	case err != nil:
		return err
	case total == 0: // a file system without a size
	case free < int64(length):
		return s.noSpace(p, length)
	case free-int64(length) < min(int64(s.Settings.LowStorageThreshold), total/4):
		s.Report(fmt.Errorf("WARN: space is running low in %s", s.Dir.Path()))
	}
	return nil
}

func (s *Logs) noSpace(p logbuf.Params, length int) error {
	free, _, _ := shm.FreeSpace(s.Dir.Path())
	setting := "term-length in the channel, or the setting aeron.ipc.term.buffer.length"
	if p.Kind == logbuf.KindImage {
		setting = "term-length in the publisher's channel"
	} else if p.Network {
		setting = "term-length in the channel, or the setting aeron.term.buffer.length"
	}
	return command.Errorf(command.CodeStorageSpace,
		"insufficient usable storage for a new log in %s: it needs %d bytes and %d are free; free some space, or lower %s",
		s.Dir.Path(), length, free, setting)
}

// Delete unmaps and removes the log, which nothing in the driver may touch again.
func (l *Log) Delete() {
	s, m := l.logs, l.Mapping()
	l.deleted = true
	s.Polled.Remove(l)
	s.System[counters.BytesMapped].Add(-int64(len(m.Bytes())))
	s.remove(m.Path(), m.Unmap)
}

func (s *Logs) remove(path string, prepare func() error) {
	var err error
	s.Workers.files.Go(func() { err = errors.Join(prepare(), os.Remove(path)) }, func() {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.System[counters.FreeFails].Add(1)
			s.undeleted = append(s.undeleted, path)
		}
	})
}

// Tick tries again to remove the files that could not be removed. On Windows that
// is so for as long as a client has the file mapped.
func (s *Logs) Tick() {
	paths := s.undeleted
	s.undeleted = nil
	for _, path := range paths {
		s.remove(path, func() error { return nil })
	}
}
