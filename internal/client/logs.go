package client

import (
	"math"
	"sync"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/shm"
)

// inlineTouch is the longest log whose pages are mapped before its handle is given out.
const inlineTouch = 32 << 20

// Sleeper is a handle on which goroutines may be blocked.
type Sleeper interface {
	// Notify wakes them to check their condition again. It must not block.
	Notify()
}

// logs keeps one mapping of each log, shared by the client's publications and
// images, and passes each wake-up for a log on to the handles that use it.
type logs struct {
	mu   sync.Mutex // separate from the conductor's, so that a wake-up never waits for the conductor
	open map[int64]*sharedLog
}

type sharedLog struct {
	*logbuf.Log
	users map[Sleeper]int

	written bool  // the client has had a publication on it, so the link must stay open
	cutAt   int64 // where a write may be unfinished, or logbuf.NoEndOfStream
}

// acquire maps a log for user. Only the conductor calls acquire and release.
func (ls *logs) acquire(id int64, path string, user Sleeper, preTouch bool) (*logbuf.Log, error) {
	shared := ls.open[id]
	if shared == nil {
		l, err := logbuf.Open(path, true)
		if err != nil {
			return nil, err
		}
		// Page faults would otherwise be the first lap's tail latency.
		if m := l.Mapping(); preTouch || l.Extended() && l.Ceiling() == math.MaxInt64 {
			if n := len(m.Bytes()); preTouch || n <= inlineTouch {
				m.Touch(0, n)
			} else {
				go m.Touch(0, n)
			}
		}
		shared = &sharedLog{Log: l, users: map[Sleeper]int{}, cutAt: logbuf.NoEndOfStream}
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.open[id] = shared
	shared.users[user]++
	return shared.Log, nil
}

// release gives the log's memory back if user was its last. Handles that the
// program keeps then see zeros.
func (ls *logs) release(id int64, user Sleeper) error {
	ls.mu.Lock()
	shared := ls.open[id]
	if shared.users[user]--; shared.users[user] == 0 {
		delete(shared.users, user)
	}
	last := len(shared.users) == 0
	if last {
		delete(ls.open, id)
	}
	ls.mu.Unlock()
	if !last {
		return nil
	}
	// A write that is still under way will finish in the private pages, and must fail there too.
	abandoned := min(shared.cutAt, shared.Abandoned())
	err := shared.Mapping().Retire()
	if shm.CanRetire && err == nil && abandoned != logbuf.NoEndOfStream {
		shared.Abandon(abandoned)
	}
	return err
}

// cutOff notes that a write from position on may be unfinished when the log is released.
func (ls *logs) cutOff(id, position int64) { ls.open[id].cutAt = position }

// any reports whether match is true of any mapped log.
func (ls *logs) any(match func(*sharedLog) bool) bool {
	for _, l := range ls.open {
		if match(l) {
			return true
		}
	}
	return false
}

func (ls *logs) notify(token int64) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if token != bell.Overflow {
		ls.open[token].notify()
		return
	}
	for _, shared := range ls.open {
		shared.notify()
	}
}

func (l *sharedLog) notify() {
	if l != nil {
		for user := range l.users {
			user.Notify()
		}
	}
}
