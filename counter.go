package aeron

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/aeron/aeron/internal/client"
	"github.com/aeron/aeron/internal/command"
)

// Counter is a labelled number in the driver's shared memory, which operators'
// tools can read, and other clients through a [CounterView]. It is safe for any
// goroutines. Once it is closed it keeps its last value, and changes do nothing.
type Counter struct {
	record client.Counter
	label  string
}

// AddCounter adds a counter that lives until it or the client is closed. typeID
// and key, of at most 112 bytes, are for programs that look for it; ids below
// 1000 are upstream's. The label has at most 380 bytes.
func (c *Client) AddCounter(ctx context.Context, typeID int32, key []byte, label string) (*Counter, error) {
	return await(ctx, func() *Pending[*Counter] { return c.AsyncAddCounter(typeID, key, label) })
}

// AddStaticCounter adds a counter that lives as long as the driver, or returns
// the one that already has this type and registration id, with its value.
func (c *Client) AddStaticCounter(ctx context.Context, typeID int32, key []byte, label string, registrationID int64) (*Counter, error) {
	return await(ctx, func() *Pending[*Counter] { return c.AsyncAddStaticCounter(typeID, key, label, registrationID) })
}

// AsyncAddCounter is AddCounter without the wait.
func (c *Client) AsyncAddCounter(typeID int32, key []byte, label string) *Pending[*Counter] {
	return c.addCounter(command.Command{Type: command.AddCounter, CounterTypeID: typeID, Key: key, Label: label})
}

// AsyncAddStaticCounter is AddStaticCounter without the wait.
func (c *Client) AsyncAddStaticCounter(typeID int32, key []byte, label string, registrationID int64) *Pending[*Counter] {
	return c.addCounter(command.Command{
		Type: command.AddStaticCounter, CounterTypeID: typeID, Key: key, Label: label, RegistrationID: registrationID,
	})
}

func (c *Client) addCounter(cmd command.Command) *Pending[*Counter] {
	counter := &Counter{label: cmd.Label}
	cmd.Key = slices.Clone(cmd.Key) // the command may have to wait for room
	return &Pending[*Counter]{
		client:  c,
		value:   counter,
		what:    fmt.Sprintf("add a counter of type %d", cmd.CounterTypeID),
		request: c.conductor.AddCounter(&counter.record, cmd),
	}
}

// Get returns the value.
func (c *Counter) Get() int64 {
	if v := c.record.Value.Get(); c.record.Live() {
		return v
	}
	return c.record.Final()
}

// Set stores a value. It takes no locked instruction, so it is the fastest way
// for a counter's only writer to count.
func (c *Counter) Set(v int64) {
	if c.record.Live() {
		c.record.Value.Set(v)
	}
	runtime.KeepAlive(c)
}

// Add adds delta atomically and returns the new value.
func (c *Counter) Add(delta int64) int64 {
	if !c.record.Live() {
		return c.record.Final()
	}
	v := c.record.Value.Add(delta) + delta
	runtime.KeepAlive(c)
	return v
}

// CompareAndSwap stores v if the value is old, and reports whether it did.
func (c *Counter) CompareAndSwap(old, v int64) bool {
	swapped := c.record.Live() && c.record.Value.CompareAndSwap(old, v)
	runtime.KeepAlive(c)
	return swapped
}

// SetReferenceID links the counter to another resource, such as a publication
// by its registration id, for tools and for [CounterView.ReferenceID].
func (c *Counter) SetReferenceID(id int64) {
	if c.record.Live() {
		c.record.Value.SetReferenceID(id)
	}
	runtime.KeepAlive(c)
}

// ID returns the counter's index in the driver's table.
func (c *Counter) ID() int32 { return c.record.Value.ID() }

// RegistrationID returns the counter's registration id.
func (c *Counter) RegistrationID() int64 { return c.record.RegistrationID }

// Label returns the label that the counter was added with.
func (c *Counter) Label() string { return c.label }

// IsClosed reports whether the counter, or its client, has stopped.
func (c *Counter) IsClosed() bool {
	live := c.record.Live()
	runtime.KeepAlive(c)
	return !live
}

// Close removes the counter. A static one stays in the driver.
func (c *Counter) Close() error {
	c.record.Close()
	return nil
}
