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
	"container/heap"
	"net/netip"
	"slices"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

// maxTurnsPerCycle bounds the work of one Release.
const maxTurnsPerCycle = 64

type answer struct {
	stream *Stream
	wire.RTT
}

// Pacer holds the paths of one sender. The zero value is ready for use.
type Pacer struct {
	paths  map[netip.Addr]*path
	alarms alarms

	// A sender can be descheduled between reading its clock and its sockets, and an answer would then
	// seem to have come early. So answers wait for a later reading than heardAt.
	answers []answer
	heardAt clock.Mono
}

// Deadline returns when Release is next needed.
func (p *Pacer) Deadline() clock.Mono {
	if len(p.answers) > 0 {
		return min(p.heardAt+1, p.nextTurn())
	}
	return p.nextTurn()
}

func (p *Pacer) nextTurn() clock.Mono {
	if len(p.alarms) == 0 {
		return clock.Never
	}
	return p.alarms[0].alarmAt
}

// Release takes in the answers, resumes the waiting streams whose turn has come, and returns how many there were.
func (p *Pacer) Release(now clock.Mono) (turns int) {
	p.takeAnswers(now)
	for turns < maxTurnsPerCycle && p.nextTurn() <= now {
		path := p.alarms[0]
		if len(path.waiting) > 0 && path.readyAt(now) <= now {
			path.giveTurn(now)
			turns++
		}
		p.schedule(path, now)
	}
	return turns
}

func (p *Pacer) takeAnswers(now clock.Mono) {
	if len(p.answers) > 0 && now > p.heardAt {
		for _, a := range p.answers {
			a.stream.takeAnswer(a.RTT, now)
		}
		p.answers = slices.Delete(p.answers, 0, len(p.answers))
	}
}

// schedule sets a path's alarm for its next turn, if any stream waits.
func (p *Pacer) schedule(path *path, now clock.Mono) {
	if path.alarmAt = clock.Never; len(path.waiting) > 0 {
		path.alarmAt = path.readyAt(now)
	}
	heap.Fix(&p.alarms, path.index)
}

// join returns the path to a host. Each call must be matched by one of leave.
func (p *Pacer) join(host netip.Addr, now clock.Mono) *path {
	if p.paths[host] == nil {
		if p.paths == nil {
			p.paths = map[netip.Addr]*path{}
		}
		p.paths[host] = newPath(host, now)
		heap.Push(&p.alarms, p.paths[host])
	}
	p.paths[host].users++
	return p.paths[host]
}

func (p *Pacer) leave(path *path) {
	if path.users--; path.users == 0 {
		heap.Remove(&p.alarms, path.index)
		delete(p.paths, path.host)
	}
}

// alarms is a heap of all the paths, by when each next gives a turn.
type alarms []*path

func (a alarms) Len() int           { return len(a) }
func (a alarms) Less(i, j int) bool { return a[i].alarmAt < a[j].alarmAt }

func (a alarms) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].index, a[j].index = i, j
}

func (a *alarms) Push(x any) {
	p := x.(*path)
	p.index, *a = len(*a), append(*a, p)
}

func (a *alarms) Pop() any {
	last := len(*a) - 1
	p := (*a)[last]
	(*a)[last], *a = nil, (*a)[:last]
	return p
}
