package cluster

import (
	"errors"
	"fmt"
)

// Test for these with errors.Is: they come wrapped, with the details. A session that has been closed fails with [aeron.ErrClosed].
var (
	// ErrNoReply means that no leader answered [Connect] or [Session.Snapshot] within Config.Timeout.
	ErrNoReply = errors.New("cluster: no reply")
	// ErrUnauthorized means that the cluster has rejected the credentials, or does not let this client ask for a snapshot.
	ErrUnauthorized = errors.New("cluster: not authorized")
	// ErrRefused means that the leader has refused a session or a snapshot for another reason, such as its limit on sessions.
	ErrRefused = errors.New("cluster: refused")
	// ErrSessionLost means that the cluster has ended the session, or that no leader has taken it over in time.
	// A request that has had no reply may or may not have taken effect. Connect again.
	ErrSessionLost = errors.New("cluster: the session is lost")
)

// LeaderChange reports an election, which the same member may have won again. It comes once, as an
// error, between the replies of the old leader and those of the new. The session carries on.
//
// A request that has had no reply by then may or may not have taken effect, and its reply may never come.
// To send it again is safe if the service recognizes a repeat, such as by a sequence number.
type LeaderChange struct { //nolint:errname // it is an event, which is returned as an error so that it cannot be overlooked
	LeaderID int32 // the new leader's member id
	Term     int64 // its leadership term id
}

func (c *LeaderChange) Error() string {
	return fmt.Sprintf("cluster: member %d leads from term %d, and requests and replies may have been lost", c.LeaderID, c.Term)
}
