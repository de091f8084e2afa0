package server

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/aeron/aeron/archive/server/internal/store"
)

// Clients can cause warnings at will. These limits keep them from flooding the logger, or filling the error log.
const (
	maxWarningLength    = 1 << 10
	maxDistinctWarnings = 256
	warningsPerSecond   = 10
)

// warnings remembers what clients' faults have been logged.
type warnings struct {
	mu       sync.Mutex
	distinct map[string]bool
	second   int64
	logged   int // in that second
}

// admit returns the text for the error log, and whether the logger is to be told.
func (w *warnings) admit(text string, now time.Time) (_ string, log bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.distinct == nil {
		w.distinct = map[string]bool{}
	}
	if len(w.distinct) < maxDistinctWarnings {
		w.distinct[text] = true
	} else if !w.distinct[text] {
		text = "another fault of a client, with no room for its text"
	}
	if now.Unix() != w.second {
		w.second, w.logged = now.Unix(), 0
	}
	w.logged++
	return text, w.logged <= warningsPerSecond
}

// report logs a fault of the archive.
func (s *Server) report(err error) {
	s.cfg.Logger.Error("archive failure", "error", err)
	s.logError("ERROR - " + err.Error())
}

// reportIfStorage is report for an error of a request, which is usually a refusal and no fault of the archive.
func (s *Server) reportIfStorage(err error) {
	if _, ofFile := errors.AsType[*fs.PathError](err); ofFile || errors.Is(err, store.ErrDamaged) {
		s.report(err)
	}
}

// warn logs a fault of a client.
func (s *Server) warn(err error) {
	text := err.Error()
	text = text[:min(len(text), maxWarningLength)]
	recorded, log := s.warnings.admit(text, time.Now())
	if log {
		s.cfg.Logger.Warn("archive client at fault", "error", text)
	}
	s.logError("WARN - " + recorded)
}

func (s *Server) logError(text string) {
	s.mark.Record(text)
	s.counters.errors.Add(1)
}
