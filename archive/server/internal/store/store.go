// Package store keeps an archive's recordings in upstream's files, and recovers them after a crash.
// docs/archive-format.md describes the files, and the order of writes on which recovery relies.
//
// The methods of [Store] are safe for any goroutine. All but the queries may wait for the disk.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/archive/server/internal/vfs"
	"github.com/aeron/aeron/internal/shm"
)

const lockName = "archive.lock"

// Options configures a store.
type Options struct {
	Dir           string // made if it is missing
	DeleteOnStart bool   // delete all recordings
	Sync          SyncLevel
	SegmentLength int // of new recordings, unless their terms are longer

	Checksum        Checksum // of what is recorded from now on
	ForeignChecksum Checksum // of what upstream's Archive recorded

	MaxAge   time.Duration // of history; 0 is no limit
	MaxBytes int64         // likewise

	// OnError hears of faults that no call returns: in recovery and in retention. It may be nil, and is called from any goroutine.
	OnError func(error)
	// OnWrite is told, on the writers' goroutines, of each write with its sync. It may be nil.
	OnWrite func(bytes int, took time.Duration)

	catalogLength int64 // at least
	now           func() time.Time
	stepped       bool // start no goroutines: a test calls Writer.step and Store.retain
}

// Store is an open directory of recordings.
type Store struct {
	catalog
	opts  Options
	notes notes
	arena arena
	lock  io.Closer

	directSlots chan struct{} // see maxUnsyncedDirect

	closed    atomic.Bool
	stop      chan struct{} // ends retention
	retention sync.WaitGroup
}

// entry is a recording. The catalog's mu guards its fields.
type entry struct {
	record
	offset int64 // in the catalog
	size   int

	// operation is held by whatever changes the recording, other than its writer's appends.
	operation sync.Mutex
	writer    *Writer
	readers   map[*Reader]struct{}
	// spans says which frames have which checksum, once known is set. The last one of a writer has no end.
	spans   []span
	known   bool
	touched time.Time // when it was last made or replaced, in this run
	oldest  segmentAge
}

// end returns the position up to which e can be read.
func (e *entry) end() int64 {
	if e.StopPosition == None {
		return max(e.StartPosition, e.last.To)
	}
	return e.StopPosition
}

// Open locks a directory, and stops the recordings that were active when its last archive died.
func Open(opts Options) (*Store, error) {
	dir := vfs.Dir(opts.Dir)
	if err := makeDir(opts.Dir); err != nil {
		return nil, err
	}
	lock, err := shm.Lock(dir.Path(lockName), 0o644)
	if errors.Is(err, shm.ErrLocked) {
		return nil, fmt.Errorf("another archive is using %s", opts.Dir)
	} else if err != nil {
		return nil, err
	}
	s, err := open(dir, opts)
	if err != nil {
		lock.Close()
		return nil, err
	}
	s.lock = lock
	return s, nil
}

// makeDir makes a directory and its parents, durably.
func makeDir(path string) error {
	parent := filepath.Dir(filepath.Clean(path))
	if _, err := os.Stat(parent); errors.Is(err, os.ErrNotExist) && parent != path {
		if err := makeDir(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	_ = vfs.Dir(parent).Sync() // a parent that cannot be read was not made by us
	return nil
}

func open(dir vfs.FS, opts Options) (*Store, error) {
	s := newStore(dir, opts)
	if opts.DeleteOnStart {
		if err := s.deleteAll(); err != nil {
			return nil, failed(err, "cannot delete the recordings")
		}
	}
	damage, err := s.openCatalog()
	if err == nil {
		err = s.notes.load()
	}
	if err != nil {
		s.closeFile()
		return nil, err
	}
	for _, err := range damage {
		s.opts.OnError(err)
	}
	s.recover()
	if (opts.MaxAge > 0 || opts.MaxBytes > 0) && !opts.stepped {
		s.retention.Go(s.runRetention)
	}
	return s, nil
}

func newStore(dir vfs.FS, opts Options) *Store {
	if opts.OnError == nil {
		opts.OnError = func(error) {}
	}
	if opts.OnWrite == nil {
		opts.OnWrite = func(int, time.Duration) {}
	}
	if opts.now == nil {
		opts.now = time.Now
	}
	s := &Store{opts: opts, stop: make(chan struct{}), directSlots: make(chan struct{}, maxUnsyncedDirect)}
	s.disk, s.checksum, s.minLength = disk{dir, opts.Sync}, opts.Checksum, cmp.Or(opts.catalogLength, minCatalogLength)
	s.notes.disk = s.disk
	return s
}

// deleteAll deletes the catalog, its notes and every segment, and leaves any other file alone.
func (s *Store) deleteAll() error {
	names, err := s.List()
	for _, name := range names {
		if _, _, isSegment := parseSegmentName(name); isSegment || name == catalogName || name == notesName {
			err = cmp.Or(err, s.Remove(name))
		}
	}
	return err
}

// Close releases the directory. Every [Writer] must have been closed, and every other call have returned.
func (s *Store) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	close(s.stop)
	s.retention.Wait()
	s.commit.Lock()
	defer s.commit.Unlock()
	err := s.repair()
	if err == nil {
		err = failed(s.file.Sync(false), "cannot sync the catalog")
	}
	s.closeFile()
	s.arena.close()
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

// FreeSpace returns how many bytes the directory's file system has left.
func (s *Store) FreeSpace() (int64, error) {
	free, _, err := shm.FreeSpace(s.opts.Dir)
	return free, err
}

// find returns a recording. The caller holds mu.
func (s *Store) find(id int64) (*entry, error) {
	if i, ok := s.search(id); ok && s.entries[i].state == stateValid {
		return s.entries[i], nil
	}
	return nil, errorf(ErrUnknown, "unknown recording id: %d", id)
}

// Get describes a recording.
func (s *Store) Get(id int64) (Descriptor, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e, err := s.find(id)
	if err != nil {
		return Descriptor{}, err
	}
	return e.Descriptor, nil
}

// Next returns the first recording, from an id on, that matches. match may be nil, and must not call the store.
func (s *Store) Next(fromID int64, match func(*Descriptor) bool) (Descriptor, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	i, _ := s.search(fromID)
	for _, e := range s.entries[i:] {
		if e.state == stateValid && (match == nil || match(&e.Descriptor)) {
			return e.Descriptor, true
		}
	}
	return Descriptor{}, false
}

// FindLast returns the last recording, from an id on, that matches. match must not call the store.
func (s *Store) FindLast(fromID int64, match func(*Descriptor) bool) (Descriptor, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for i := len(s.entries) - 1; i >= 0 && s.entries[i].ID >= fromID; i-- {
		if e := s.entries[i]; e.state == stateValid && match(&e.Descriptor) {
			return e.Descriptor, true
		}
	}
	return Descriptor{}, false
}

// snapshot returns e's record, and the position up to which it can be read.
func (s *Store) snapshot(e *entry) (record, int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return e.record, e.end()
}

// acquire returns a recording with its operation lock held, once any unfinished operation on it is finished.
func (s *Store) acquire(id int64) (*entry, error) {
	s.mu.RLock()
	e, err := s.find(id)
	s.mu.RUnlock()
	if err != nil {
		return nil, err
	}
	e.operation.Lock()
	if err := s.prepare(e); err != nil {
		e.operation.Unlock()
		return nil, err
	}
	return e, nil
}

func (s *Store) prepare(e *entry) error {
	r, _ := s.snapshot(e)
	switch {
	case s.closed.Load():
		return ErrClosed
	case r.state != stateValid:
		return errorf(ErrUnknown, "unknown recording id: %d", r.ID)
	}
	if err := r.check(); err != nil {
		return errorf(ErrDamaged, "the catalog's entry for recording %d is damaged: %v", r.ID, err)
	}
	if err := s.finishPending(r.ID); err != nil {
		return err
	}
	if r.StopPosition == None && e.writer == nil {
		if err := s.recoverRecording(e); err != nil {
			return err
		}
	}
	return s.learnSpans(e)
}
