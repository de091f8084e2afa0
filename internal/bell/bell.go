// Package bell lets one process wake another. Each party that sleeps owns a
// slot, which is a FIFO in the driver's directory; to ring is to write an
// eight-byte token to it. A FIFO works between containers that share only the
// directory, has no limit on its path, and can be waited on together with
// sockets, or by Go's scheduler without a thread.
package bell

import (
	"errors"
	"path/filepath"
	"strconv"
)

// Slot identifies a bell.
type Slot int32

// The driver's agents have fixed slots. Clients are given the rest, in pairs.
const (
	Conductor Slot = iota
	Sender
	Receiver
	FirstClient

	// None is the slot of a party that has no bell, and polls.
	None Slot = -1
)

// ForLogs returns the second of a client's two slots. The driver rings the first
// with [Mail]. The second is rung when a log changes on which one of the client's
// goroutines is blocked.
func (s Slot) ForLogs() Slot { return s + 1 }

// Slots is the number of slots in a directory.
const Slots = 4096

// Two tokens have a fixed meaning. Any other is the registration id of a log that has changed.
const (
	// Mail tells the listener that it has messages: in an agent's queue, the
	// command ring or the broadcast.
	Mail int64 = 0
	// Overflow is reported by a listener that may have missed tokens, and must
	// check everything that it waits for.
	Overflow int64 = -1
)

// DirName is the subdirectory of a driver's directory that holds the bells.
const DirName = "bells"

// ErrUnsupported is returned where the system or the file system has no FIFOs.
// Every party then polls on a timer.
var ErrUnsupported = errors.New("FIFOs are not available here")

// Ringer wakes sleepers. Ring never blocks or allocates, may be called from any
// goroutine, and ignores a slot that nobody listens to.
type Ringer interface {
	Ring(slot Slot, token int64)
}

// Silent is a Ringer that wakes nobody.
type Silent struct{}

// Ring does nothing.
func (Silent) Ring(Slot, int64) {}

func path(dir string, slot Slot) string {
	return filepath.Join(dir, DirName, strconv.Itoa(int(slot)))
}
