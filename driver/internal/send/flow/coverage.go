package flow

import "math"

// coverage counts the data that fell between images: what the old ones had not confirmed when they
// went, and the new ones started after.
type coverage struct {
	settled  int64 // all before it was confirmed by some receiver, or is accounted for
	offered  int64 // of the last setup, and so no image starts later
	missed   int64
	forsaken bool // the last receiver said farewell, and so gave up what lies before the next
}

// settle accounts for all before delivered, which some receiver has reached.
func (c *coverage) settle(receivers []Receiver, delivered int64) {
	for {
		next := int64(math.MaxInt64)
		for i := range receivers {
			if r := &receivers[i]; r.from <= c.settled {
				c.settled = max(c.settled, r.has)
			} else {
				next = min(next, r.from)
			}
		}
		if c.settled >= delivered {
			c.forsaken = false
			return
		}
		if next > c.settled {
			if !c.forsaken {
				c.missed += next - c.settled
			}
			c.settled = next
		}
	}
}

// OnSetup notes that receivers were invited to join at position.
func (c *Control) OnSetup(position int64) { c.coverage.offered = position }

// Excuse says that no receiver need have the data before position.
func (c *Control) Excuse(position int64) { c.coverage.settled = max(c.coverage.settled, position) }

// Missed returns how many bytes before Delivered no receiver has confirmed, or ever will.
func (c *Control) Missed() int64 { return c.coverage.missed }
