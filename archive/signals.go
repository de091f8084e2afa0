package archive

import "sync"

// SignalKind says what a [Signal] reports.
type SignalKind int32

// The kinds of signal.
const (
	SignalStart        SignalKind = iota // a recording has started
	SignalStop                           // a recording has stopped
	SignalExtend                         // a stopped recording has carried on
	SignalReplicate                      // a replication has made its destination
	SignalMerge                          // a replication has joined the live stream
	SignalSync                           // a replication has copied all of a stopped recording
	SignalDelete                         // segment files have been deleted
	SignalReplicateEnd                   // a replication has ended, well or not
)

func (k SignalKind) String() string {
	return nameOf([]string{"start", "stop", "extend", "replicate", "merge", "sync", "delete", "replicate end"}, "signal", int64(k))
}

// Signal reports a change in a recording. Fields that do not apply are -1.
type Signal struct {
	Kind           SignalKind
	RecordingID    int64
	SubscriptionID int64 // as returned by StartRecording or ExtendRecording
	Position       int64
	CorrelationID  int64 // for a replication, its id
}

// callbacks runs functions in order on another goroutine, so that a slow one never holds up the responses.
type callbacks struct {
	mu    sync.Mutex
	queue []func() // the first is running
}

func (c *callbacks) add(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queue = append(c.queue, f); len(c.queue) == 1 {
		go c.run(f)
	}
}

func (c *callbacks) run(f func()) {
	for f != nil {
		f()
		c.mu.Lock()
		if f, c.queue = nil, c.queue[1:]; len(c.queue) > 0 {
			f = c.queue[0]
		}
		c.mu.Unlock()
	}
}
