package aeron

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/internal/logbuf"
)

const (
	// rejoinWait is how long the report of a dropped subscriber's gap waits for
	// it to rejoin, when the exact size is known. With the default timeouts it
	// rejoins after 15 s.
	rejoinWait = 20 * time.Second
	// maxTracked bounds both the unread reports and the sessions remembered, because
	// a program that only polls never reads a report.
	maxTracked = 4096
)

// gaps works out what a subscription missed between a session's images, and
// holds the reports for Receive.
type gaps struct {
	waiting atomic.Bool // reports is not empty

	mu      sync.Mutex
	reports []GapError
	absent  map[int32]*absence // by session id
}

// absence is a session that the subscription lost before its end.
type absence struct {
	image    *Image // the withdrawn image; nil once its reader has finished
	imageID  int64
	geometry logbuf.Geometry
	position int64 // all below it was delivered, or has been reported
	owed     bool  // a report is due, even if the size of the gap is never learnt
	covered  bool  // a report of unknown size has covered all that comes before a rejoin
	timer    *time.Timer
}

// left records that the driver has withdrawn img.
func (g *gaps) left(img *Image) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.absent == nil {
		g.absent = map[int32]*absence{}
	}
	for session := range g.absent {
		if len(g.absent) < maxTracked {
			break
		}
		g.settle(session, g.absent[session], 0)
		delete(g.absent, session)
	}
	g.absent[img.SessionID()] = &absence{
		image:    img,
		imageID:  img.CorrelationID(),
		geometry: img.reader.Log().Geometry,
		position: img.Position(),
		owed:     img.Reason() != ImageRejected || img.remote() || img.ending.Load().unread,
	}
}

// finished reports what a withdrawn image is known to have missed, now that its
// position is final.
func (g *gaps) finished(img *Image) {
	g.mu.Lock()
	defer g.mu.Unlock()
	session, a := img.SessionID(), g.absent[img.SessionID()]
	if next := img.successor; next != nil {
		g.rejoin(&absence{position: img.reader.Delivered()}, next)
		return
	}
	if a == nil || a.image != img {
		return
	}
	a.image, a.position = nil, img.reader.Delivered()
	end := img.ending.Load()
	switch {
	case end.position != logbuf.NoEndOfStream:
		// A message that its dying publisher left half written was never accepted.
		if img.Position() < end.position {
			g.settle(session, a, end.position)
		}
		delete(g.absent, session)
	case img.Reason() != ImageTooSlow && img.Reason() != ImageRejected:
		// The driver has promised no rejoin, and nobody can tell how much more the sender had.
		g.settle(session, a, 0)
	case !a.owed:
	case img.Position() >= end.published && img.Reason() == ImageRejected && !img.remote():
		a.owed = false // a handler that was running has read the rest
	case img.subscription.uri.Get("rejoin") != "false":
		a.timer = time.AfterFunc(rejoinWait, func() {
			g.mu.Lock()
			g.settle(session, a, end.published)
			g.mu.Unlock()
			subscriber{img.subscription}.Notify()
		})
	default:
		g.settle(session, a, end.published)
	}
}

// joined reports the gap before an image of a session that was absent.
func (g *gaps) joined(img *Image) {
	g.mu.Lock()
	defer g.mu.Unlock()
	session, a := img.SessionID(), g.absent[img.SessionID()]
	if a == nil {
		return
	}
	delete(g.absent, session)
	switch {
	case a.geometry != img.reader.Log().Geometry: // another stream has taken the id
		g.settle(session, a, 0)
	case a.imageID != img.CorrelationID():
		a.owed = false
		g.settle(session, a, img.JoinPosition())
	default:
		if img.reader.Hold(); a.image != nil {
			a.image.successor = img
		} else {
			g.rejoin(a, img)
		}
	}
}

// rejoin resumes a second image of the same log where the first left off. The driver starts it at
// the slowest subscriber's position: if that is ahead there is a gap, and if behind, data would repeat.
func (g *gaps) rejoin(a *absence, img *Image) {
	a.owed = false
	g.settle(img.SessionID(), a, img.JoinPosition())
	img.reader.Resume(a.position)
}

// missed reports a session that came and went unread.
func (g *gaps) missed(session int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.settle(session, &absence{owed: true}, 0)
}

// settle reports what an absent session has missed up to position.
func (g *gaps) settle(session int32, a *absence, position int64) {
	if a.timer != nil {
		a.timer.Stop()
	}
	missed := max(position-a.position, 0)
	if a.covered || missed == 0 && !a.owed {
		return
	}
	a.position, a.owed, a.covered = a.position+missed, false, missed == 0
	if len(g.reports) == maxTracked {
		g.reports[maxTracked-1].Bytes += missed
		return
	}
	g.reports = append(g.reports, GapError{session, missed})
	g.waiting.Store(true)
}

// stop queues every report that is due, because no session rejoins a stopped subscription.
func (g *gaps) stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for session, a := range g.absent {
		g.settle(session, a, 0)
	}
	g.absent = nil
}

// take returns the oldest report, or nil.
func (g *gaps) take() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.reports) == 0 {
		return nil
	}
	report := g.reports[0]
	g.reports = g.reports[1:]
	g.waiting.Store(len(g.reports) > 0)
	return &report
}
