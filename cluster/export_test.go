package cluster

import "time"

// SetFailoverTimeout shortens the wait for a new leader, which Config.Timeout cannot do without hurrying Connect too.
func (s *Session) SetFailoverTimeout(timeout time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failoverTimeout = timeout
}
