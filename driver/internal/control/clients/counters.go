package clients

import (
	"fmt"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
)

// Counter is a counter that a client added, and that goes when it does.
type Counter struct {
	client  *Client
	counter counters.Counter
}

// Release implements [Resource].
func (c *Counter) Release(Ending) { c.client.withdrawCounter(c.counter.RegistrationID(), c.counter) }

// AddCounter carries out the command of that name.
func (c *Client) AddCounter(cmd *command.Command) error {
	counter, err := c.registry.env.Allocate(counters.Spec{
		TypeID: cmd.CounterTypeID, Key: cmd.Key, Label: cmd.Label, RegistrationID: cmd.CorrelationID, OwnerID: c.ID,
	})
	if err != nil {
		return err
	}
	c.Own(cmd.CorrelationID, &Counter{c, counter})
	c.announceCounter(command.Event{Type: command.OnCounterReady, CorrelationID: cmd.CorrelationID, CounterID: counter.ID()})
	return nil
}

// counterName identifies a static counter.
type counterName struct {
	typeID         int32
	registrationID int64
}

// AddStaticCounter carries out the command of that name.
func (c *Client) AddStaticCounter(cmd *command.Command) error {
	r, name := c.registry, counterName{cmd.CounterTypeID, cmd.RegistrationID}
	counter, ok := r.registered[name]
	if !ok {
		counter, ok = r.findOther(name)
	}
	if ok && counter.OwnerID() != counters.NoOwner {
		return fmt.Errorf("cannot add static counter, because a non-static counter exists (counterId=%d) for typeId=%d and registrationId=%d",
			counter.ID(), name.typeID, name.registrationID)
	}
	if !ok {
		var err error
		counter, err = r.env.Allocate(counters.Spec{
			TypeID: name.typeID, Key: cmd.Key, Label: cmd.Label, RegistrationID: name.registrationID, OwnerID: counters.NoOwner,
		})
		if err != nil {
			return err
		}
		r.registered[name] = counter
	}
	c.Send(command.Event{Type: command.OnStaticCounter, CorrelationID: cmd.CorrelationID, CounterID: counter.ID()})
	return nil
}

// findOther looks for a counter of this name that no static add made. Only one
// of the driver's own types takes a scan.
func (r *Registry) findOther(name counterName) (counters.Counter, bool) {
	table := r.env.CnC.Counters
	if counters.TypeName(name.typeID) != "" {
		return table.Find(name.typeID, name.registrationID)
	}
	resource, _ := r.Find(name.registrationID)
	if owned, ok := resource.(*Counter); ok && table.Is(owned.counter.ID(), name.typeID, name.registrationID) {
		return owned.counter, true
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
	c.registry.env.Free(counter)
}
