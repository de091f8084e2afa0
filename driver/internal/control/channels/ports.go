package channels

import "fmt"

// portRange hands out the ports from low to high in turn, skipping those that the
// driver holds. With both zero it leaves the choice to the system.
type portRange struct {
	low, high uint16

	next int // offset from low
	held map[uint16]int
}

// take returns the port to bind in place of port, which is port itself unless
// that is 0. release must follow.
func (r *portRange) take(port uint16) (uint16, error) {
	if r.held == nil {
		r.held = make(map[uint16]int)
	}
	if port != 0 || r.high == 0 {
		r.held[port]++
		return port, nil
	}
	size := int(r.high-r.low) + 1
	for range size {
		port = r.low + uint16(r.next)
		r.next = (r.next + 1) % size
		if r.held[port] == 0 {
			r.held[port]++
			return port, nil
		}
	}
	return 0, fmt.Errorf("no available ports in range %d %d", r.low, r.high)
}

// release gives back a port that take returned.
func (r *portRange) release(port uint16) {
	if r.held[port]--; r.held[port] == 0 {
		delete(r.held, port)
	}
}
