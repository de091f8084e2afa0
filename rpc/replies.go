package rpc

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/aeron/aeron/internal/duplex"
)

// One goroutine at a time has the job of reading a session's replies. A lone caller reads its own, since
// waking a goroutine costs more than the rest of a call. While there are several calls, or none for a while,
// the session's goroutine reads.

const (
	// watchInterval is how often a session with calls in flight checks that the server is still there.
	watchInterval = 50 * time.Millisecond
	// pollLimit is the most fragments that are read at once.
	pollLimit = 256
)

// replyReader is the state that goes with the job of reading.
type replyReader struct {
	onMessage func([]byte) error
	parts     assembler
	own       *call // of the caller that is reading; nil once it has its reply
	roused    int   // callers that the last poll has woken
}

// await waits for the reply to c, and reports whether c finished before ctx ended.
func (s *session) await(ctx context.Context, c *call) bool {
	s.mu.Lock()
	if !c.finished && !s.reading {
		s.reading = true
		s.mu.Unlock()
		s.readOwn(ctx, c)
		s.mu.Lock()
		if s.reading = len(s.pending) > 0 || s.retired || !s.watching; s.reading {
			s.handOver <- struct{}{}
		}
	} else if !c.finished {
		s.sleep(ctx, c)
	}
	defer s.mu.Unlock()
	return c.finished
}

// readOwn reads until c has finished or ctx has ended.
func (s *session) readOwn(ctx context.Context, c *call) {
	r := &s.reader
	for r.own = c; r.own != nil && ctx.Err() == nil; {
		s.link.Wait(ctx)
		if s.poll() != nil {
			s.end()
			break
		} else if r.own != nil && r.roused > 0 {
			runtime.Gosched()
		}
	}
	r.own = nil
}

func (s *session) poll() error {
	s.reader.roused = 0
	_, err := s.link.Poll(s.reader.onMessage, pollLimit)
	return err
}

// run is the session's goroutine. It returns once the connection has ended, which it does when ctx ends.
func (s *session) run(ctx context.Context) {
	defer context.AfterFunc(ctx, s.link.Close)()
	defer s.end()
	for {
		select {
		case <-s.handOver:
			s.readForOthers()
		case <-s.link.Context().Done():
			return
		}
	}
}

// readForOthers reads until the connection ends, or there seems to be only one caller.
func (s *session) readForOthers() {
	for s.poll() == nil {
		s.mu.Lock()
		idle := len(s.pending) == 0
		over, lone := idle && s.retired, idle && s.reader.roused == 1 && s.watching
		roused := s.reader.roused > 0
		s.reading = over || !lone
		s.mu.Unlock()
		switch {
		case over:
			s.link.Close()
		case lone:
			return
		case roused:
			runtime.Gosched() // the callers are queued behind this goroutine, which is about to spin
		default:
			s.link.Wait(s.link.Context())
		}
	}
}

// watch runs on a timer. It sees to it that somebody reads, and ends a session whose server has gone.
func (s *session) watch() {
	if s.link.Abandoned() {
		s.link.Abort(errors.New("the server has stopped listening"))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.reading {
		s.reading = true
		s.handOver <- struct{}{}
	}
	// Without the timer, the job of reading is not given up until the next call has set it again.
	if s.watching = s.link.Err() == nil && (s.lastID != s.watchedID || len(s.pending) > 0 || s.retired); s.watching {
		s.watchedID = s.lastID
		s.timer.Reset(watchInterval)
	}
}

func (s *session) onMessage(message []byte) error {
	var e envelope
	if err := e.parse(message, s.link.Limits.MessageLength); err != nil {
		return err
	}
	switch e.kind {
	case typeStopping:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.retire()
		return nil
	case typeReply:
		if e.missing() > 0 && !s.expects(e.id) { // before any of it is stored
			return errUnexpected(e.id)
		}
	case typeMore:
	default:
		return duplex.Garbled("type %d from a server", e.kind)
	}
	if whole, err := s.reader.parts.add(&e); !whole {
		return err
	}
	return s.deliver(&e)
}

func errUnexpected(id uint64) error {
	return duplex.Garbled("a reply to call %d, which is not in flight", id)
}

func (s *session) expects(id uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending[id] != nil
}

func (s *session) deliver(e *envelope) error {
	reply, err := e.body, error(nil)
	switch e.status {
	case statusError, statusPanic:
		reply, err = nil, &HandlerError{Message: string(e.body), Panicked: e.status == statusPanic}
	case statusNotRun:
		reply, err = nil, notRun(errStopped)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.pending[e.id]
	if c == nil {
		return errUnexpected(e.id)
	}
	if s.finish(c, reply, err); c == s.reader.own {
		s.reader.own = nil
	} else if c.rouse() {
		s.reader.roused++
	}
	return nil
}
