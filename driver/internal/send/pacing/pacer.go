// Package pacing decides how fast a sender may send to each remote host, and which stream goes next.
// It belongs to the sender's goroutine, does no I/O and reads no clock.
//
// Its feedback is the protocol's RTT frame, which every receiving driver answers at once, however slow
// its subscribers are. Such a probe travels behind the data, so its answer shows both the round trip
// and that all which was sent before it has left the network. Our receivers add how much of that was
// lost; for upstream's, NAKs say so.
//
// A ledger turns the answers into samples. A model keeps the path's rate, round trip and random loss,
// as BBR's does. A controller derives a pacing rate and a window from the model, and a path enforces
// them on all the streams to its host.
package pacing

import (
	"net/netip"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/internal/clock"
)

// maxTurnsPerCycle bounds the work of one Release.
const maxTurnsPerCycle = 64

// Pacer holds the paths of one sender. The zero value is ready for use.
type Pacer struct {
	paths  map[netip.Addr]*path
	alarms agent.Schedule[*path] // of the paths on which streams wait
}

// Deadline returns when Release is next needed.
func (p *Pacer) Deadline() clock.Mono { return p.alarms.Next() }

// Release resumes the waiting streams whose turn has come, and returns how many there were.
func (p *Pacer) Release(now clock.Mono) (turns int) {
	for turns < maxTurnsPerCycle {
		path, ok := p.alarms.Pop(now)
		if !ok {
			break
		}
		if len(path.waiting) > 0 && path.readyAt(now) <= now {
			path.giveTurn()
			turns++
		}
		p.schedule(path, now)
	}
	return turns
}

func (p *Pacer) schedule(path *path, now clock.Mono) {
	if len(path.waiting) > 0 {
		p.alarms.NoLaterThan(&path.alarm, path.readyAt(now))
	}
}

// join returns the path to a host. Each call must be matched by one of leave.
func (p *Pacer) join(host netip.Addr, now clock.Mono) *path {
	if p.paths[host] == nil {
		if p.paths == nil {
			p.paths = map[netip.Addr]*path{}
		}
		p.paths[host] = newPath(host, now)
	}
	p.paths[host].users++
	return p.paths[host]
}

func (p *Pacer) leave(path *path) {
	if path.users--; path.users == 0 {
		p.alarms.Cancel(&path.alarm)
		delete(p.paths, path.host)
	}
}
