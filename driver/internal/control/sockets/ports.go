package sockets

import "fmt"

// Range hands out the ports from Low to High in turn, skipping those that the
// driver holds. With both zero it leaves the choice to the system.
type Range struct {
	Low, High uint16

	next int // offset from Low
	held map[uint16]int
}

// take returns the port to bind in place of port, which is port itself unless
// that is 0. release must follow.
func (r *Range) take(port uint16) (uint16, error) {
	if r.held == nil {
		r.held = make(map[uint16]int)
	}
	if port != 0 || r.High == 0 {
		r.held[port]++
		return port, nil
	}
	size := int(r.High-r.Low) + 1
	for range size {
		port = r.Low + uint16(r.next)
		r.next = (r.next + 1) % size
		if r.held[port] == 0 {
			r.held[port]++
			return port, nil
		}
	}
	return 0, fmt.Errorf("no available ports in range %d %d", r.Low, r.High)
}

// release gives back a port that take returned.
func (r *Range) release(port uint16) {
	if r.held[port]--; r.held[port] == 0 {
		delete(r.held, port)
	}
}
