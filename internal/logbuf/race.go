//go:build race

package logbuf

import (
	"runtime"
	"unsafe"
)

// The race detector does not watch mapped memory, so it cannot see that a
// message orders what its publisher did before what its handler does, and would
// report users who hand data over that way. These edges tell it. A process may
// map one log twice, so they are keyed by session. Logs on the heap get none:
// there the detector checks our own ordering.
var edges [256]uint64

const raceDetector = true

func raceRelease(l *Log) {
	if l.mapping != nil {
		runtime.RaceReleaseMerge(unsafe.Pointer(&edges[uint8(l.sessionID)]))
	}
}

func raceAcquire(l *Log) {
	if l.mapping != nil {
		runtime.RaceAcquire(unsafe.Pointer(&edges[uint8(l.sessionID)]))
	}
}
