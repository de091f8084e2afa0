package client

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/logbuf"
)

// offerLinger is how long a closed publication's log is kept for an Offer that
// may still be copying, where the log cannot show that none is.
const offerLinger = time.Second

// release is clean-up that must wait for the program to finish with something.
// The hot paths do not signal that, so the clean-up is tried on each cycle.
type release struct {
	since   clock.Mono
	reading *logbuf.Reader // the stopped reader that it waits for, if any
	try     func(clock.Now) bool
}

// later queues try, which returns whether it has finished.
func (c *Conductor) later(now clock.Now, try func(clock.Now) bool) {
	c.releases = append(c.releases, release{since: now.Mono, try: try})
}

// afterRead runs fn once a stopped reader's handler has returned, which is usually at once.
func (c *Conductor) afterRead(now clock.Now, r *logbuf.Reader, fn func()) {
	try := func(clock.Now) bool {
		if r.Busy() {
			return false
		}
		fn()
		return true
	}
	if !try(now) {
		c.releases = append(c.releases, release{since: now.Mono, reading: r, try: try})
	}
}

func (c *Conductor) release(now clock.Now) int {
	before := len(c.releases)
	var waiting []release
	// Each try sees the whole list, and adds nothing to it.
	for _, r := range c.releases {
		if !r.try(now) {
			waiting = append(waiting, r)
		}
	}
	c.releases = waiting
	return before - len(waiting)
}
