package netimage

import (
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/network/returnpath"
	"github.com/aeron/aeron/internal/clock"
)

// pathTimeout is the silence after which a path gets no more control frames.
const pathTimeout = 5 * time.Second

// newPathTimeout is how long a stream may take to arrive on a destination that has just been added. It
// allows for a control address that hears only the second request, a second after the first.
const newPathTimeout = 2 * time.Second

// Transport is a socket that an image's frames arrive on.
type Transport interface {
	// Reply sends a control frame towards the sender whose frames came from source.
	Reply(source netip.AddrPort, frame []byte, now clock.Mono)
	// Failure returns the error with which replies are failing, or nil.
	Failure(now clock.Mono) error
}

// path is one socket and sender through which the stream arrives. Only a multi-destination subscription has several.
type path struct {
	via     Transport
	source  returnpath.Address
	heardAt clock.Mono
	ended   bool // it has announced the end of the stream
	revoked bool
	end     int64
}

// Await notes a transport that was added while the stream is flowing. The stream may be about to move
// there, as from a replay to its live source, so for a while its end on the other paths is not final.
func (m *Image) Await(via Transport, now clock.Mono) {
	m.awaited, m.awaitedUntil = append(m.awaited, via), now.Add(newPathTimeout)
}

func (m *Image) stopAwaiting(via Transport) {
	m.awaited = slices.DeleteFunc(m.awaited, func(t Transport) bool { return t == via })
}

// Heard notes that a frame of the stream arrived on a transport. A new path gets a status message
// from the next Settle.
func (m *Image) Heard(via Transport, from netip.AddrPort, now clock.Mono) { m.heard(via, from, now) }

// path returns the path through a transport, or nil.
func (m *Image) path(via Transport) *path {
	for i := range m.paths {
		if p := &m.paths[i]; p.via == via {
			return p
		}
	}
	return nil
}

func (m *Image) heard(via Transport, from netip.AddrPort, now clock.Mono) *path {
	if p := m.path(via); p != nil {
		p.heardAt = now
		p.source.Heard(from, now)
		return p
	}
	m.stopAwaiting(via)
	m.paths = append(m.paths, path{via: via, heardAt: now})
	m.statusAt = now
	return m.heard(via, from, now)
}

// Forget drops the path through a transport that is closing. Settle must follow.
func (m *Image) Forget(via Transport, now clock.Mono) {
	m.paths = slices.DeleteFunc(m.paths, func(p path) bool { return p.via == via })
	m.stopAwaiting(via)
	m.countPaths(now)
	m.recheckEnd()
}

func (m *Image) countPaths(now clock.Mono) {
	active := 0
	for i := range m.paths {
		if now.Sub(m.paths[i].heardAt) < m.env.Settings.ImageLivenessTimeout {
			active++
		}
	}
	if active != m.log.ActiveTransports() {
		m.log.SetActiveTransports(active)
	}
}

// scratch returns room in which to encode a frame for send.
func (m *Image) scratch() []byte { return m.env.frame[:0] }

// send sends a control frame on every live path, and returns how many there are.
func (m *Image) send(frame []byte, now clock.Mono) (sent int64) {
	m.env.frame = frame
	for i := range m.paths {
		if p := &m.paths[i]; now.Sub(p.heardAt) < pathTimeout {
			p.via.Reply(p.source.Addr, frame, now)
			sent++
		}
	}
	return sent
}
