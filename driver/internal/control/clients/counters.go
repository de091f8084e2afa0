package clients

import (
	"fmt"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
)

func (r *Registry) allocate(spec counters.Spec) (counters.Counter, error) {
	return r.cfg.CnC.Allocator.Allocate(r.cfg.Clock.Now(), spec)
}

// HasCounter reports whether some client owns a counter with this registration id.
func (r *Registry) HasCounter(id int64) bool {
	_, ok := r.counters[id]
	return ok
}

// AddCounter makes a counter that c owns, and announces it.
func (c *Client) AddCounter(cmd *command.Command) error {
	counter, err := c.registry.allocate(counters.Spec{
		TypeID: cmd.CounterTypeID, Key: cmd.Key, Label: cmd.Label, RegistrationID: cmd.CorrelationID, OwnerID: c.ID,
	})
	if err != nil {
		return err
	}
	id := cmd.CorrelationID
	c.registry.counters[id] = counter
	c.Own(id, func(Ending) {
		delete(c.registry.counters, id)
		c.withdrawCounter(id, counter)
	})
	c.announceCounter(command.Event{Type: command.OnCounterReady, CorrelationID: cmd.CorrelationID, CounterID: counter.ID()})
	return nil
}

// counterName identifies a static counter.
type counterName struct {
	typeID         int32
	registrationID int64
}

// AddStaticCounter finds or makes a counter that outlives c, and answers with its id.
func (c *Client) AddStaticCounter(cmd *command.Command) error {
	r, name := c.registry, counterName{cmd.CounterTypeID, cmd.RegistrationID}
	counter, ok := r.static[name]
	if !ok {
		counter, ok = r.findOther(name)
	}
	if ok && counter.OwnerID() != counters.NoOwner {
		return fmt.Errorf("cannot add static counter, because a non-static counter exists (counterId=%d) for typeId=%d and registrationId=%d",
			counter.ID(), name.typeID, name.registrationID)
	}
	if !ok {
		var err error
		counter, err = r.allocate(counters.Spec{
			TypeID: name.typeID, Key: cmd.Key, Label: cmd.Label, RegistrationID: name.registrationID, OwnerID: counters.NoOwner,
		})
		if err != nil {
			return err
		}
		r.static[name] = counter
	}
	c.Send(command.Event{Type: command.OnStaticCounter, CorrelationID: cmd.CorrelationID, CounterID: counter.ID()})
	return nil
}

// findOther looks for a counter of this name that no static add made. The table is
// scanned only for the driver's own counter types; clients' counters are in a map.
func (r *Registry) findOther(name counterName) (counters.Counter, bool) {
	table := r.cfg.CnC.Counters
	if counters.TypeName(name.typeID) != "" {
		return table.Find(name.typeID, name.registrationID)
	}
	if owned, ok := r.counters[name.registrationID]; ok && table.Is(owned.ID(), name.typeID, name.registrationID) {
		return owned, true
	}
	return counters.Counter{}, false
}

// announceCounter sends an event that any client may be listening for.
func (c *Client) announceCounter(e command.Event) {
	c.Send(e)
	for slot := range c.registry.counterWatchers.All() {
		c.registry.out.post(nil, slot)
	}
}

func (c *Client) withdrawCounter(registrationID int64, counter counters.Counter) {
	c.announceCounter(command.Event{Type: command.OnUnavailableCounter, RegistrationID: registrationID, CounterID: counter.ID()})
	cfg := &c.registry.cfg
	cfg.CnC.Allocator.Free(cfg.Clock.Now(), counter)
}
