package aeron

import (
	"iter"
	"runtime"

	"github.com/aeron/aeron/internal/counters"
)

// MaxCounterKeyLength is the length of a counter's key. A shorter one is padded with zeros.
const MaxCounterKeyLength = counters.MaxKeyLength

// CounterView reads one counter of the driver, whoever owns it: this client,
// another, or the driver itself. The driver reuses the ids of freed counters,
// but a view never shows another counter than the one it was made for.
//
// It is a small value that any goroutine may copy and use. Only Label
// allocates. The zero CounterView is of a counter that has been freed.
type CounterView struct {
	client         *Client
	value          counters.Counter
	typeID         int32
	registrationID int64
	imageID        int64 // of a subscriber's position, which shares its registration id with others
}

// CounterByID returns a view of the counter that has this id now, if any has.
//
// An id may be out of date by the time that it is used. If it came with a registration
// id, as from [Config.OnAvailableCounter], check that against the view's.
func (c *Client) CounterByID(id int32) (view CounterView, ok bool) {
	file := c.conductor.File()
	typeID, ok := file.Counters.TypeID(id)
	if !ok {
		return CounterView{}, false
	}
	value, _ := file.Counters.Counter(id) // TypeID has checked the id
	view = CounterView{client: c, value: value, typeID: typeID, registrationID: value.RegistrationID()}
	if typeID == counters.TypeSubscriberPosition {
		view.imageID = value.ReferenceID()
	}
	if !file.Native() && value.Incomplete(typeID) || view.Err() != nil {
		return CounterView{}, false
	}
	return view, true
}

// Counters yields a view of each counter of a type, in order of id. It scans the
// driver's table, so keep the view of a counter that is read often.
func (c *Client) Counters(typeID int32) iter.Seq[CounterView] {
	return func(yield func(CounterView) bool) {
		for view, ok := c.nextCounter(0, typeID); ok && yield(view); {
			view, ok = c.nextCounter(view.ID()+1, typeID)
		}
	}
}

// nextCounter returns the first counter of a type whose id is from or higher.
func (c *Client) nextCounter(from, typeID int32) (CounterView, bool) {
	table := c.conductor.File().Counters
	for id := from; table.State(id) != counters.Unused; id++ {
		if t, _ := table.TypeID(id); t != typeID {
			continue
		}
		if view, ok := c.CounterByID(id); ok && view.typeID == typeID {
			return view, true
		}
	}
	return CounterView{}, false
}

// FindCounter returns a view of the first counter of a type whose key starts with
// keyPrefix. To match other parts of the key, range over [Client.Counters].
func (c *Client) FindCounter(typeID int32, keyPrefix []byte) (view CounterView, ok bool) {
	for view := range c.Counters(typeID) {
		key, err := view.Key()
		if err == nil && string(key[:min(len(keyPrefix), len(key))]) == string(keyPrefix) {
			return view, true
		}
	}
	return CounterView{}, false
}

// Err returns nil while the counter lives, and then [ErrCounterFreed]. Once the
// client has stopped, it returns the client's error.
func (v CounterView) Err() error {
	if v.client == nil {
		return ErrCounterFreed
	}
	same := v.client.conductor.File().Counters.Is(v.value.ID(), v.typeID, v.registrationID) &&
		(v.imageID == 0 || v.value.ReferenceID() == v.imageID)
	if err := v.client.Err(); err != nil || same { // afterwards, because a closed client's table reads as zeros
		return err
	}
	return ErrCounterFreed
}

// readCounter returns what load gives, if the counter was still the same afterwards.
func readCounter[T any](v CounterView, load func(counters.Counter) T) (zero T, err error) {
	if v.client == nil {
		return zero, ErrCounterFreed
	}
	loaded := load(v.value)
	err = v.Err()
	runtime.KeepAlive(v.client)
	if err != nil {
		return zero, err
	}
	return loaded, nil
}

// Get returns the value, or the error of Err.
func (v CounterView) Get() (int64, error) { return readCounter(v, counters.Counter.Get) }

// ReferenceID returns what the owner gave [Counter.SetReferenceID], or 0.
func (v CounterView) ReferenceID() (int64, error) {
	return readCounter(v, counters.Counter.ReferenceID)
}

// OwnerID returns the id of the client that owns the counter. It is -1 for static and system counters.
func (v CounterView) OwnerID() (int64, error) { return readCounter(v, counters.Counter.OwnerID) }

// Key returns a copy of the key.
func (v CounterView) Key() ([MaxCounterKeyLength]byte, error) {
	return readCounter(v, func(c counters.Counter) [MaxCounterKeyLength]byte {
		return v.client.conductor.File().Counters.CopyKey(c.ID())
	})
}

// Label returns the label.
func (v CounterView) Label() (string, error) {
	return readCounter(v, func(c counters.Counter) string { return v.client.conductor.File().Counters.Label(c.ID()) })
}

// ID returns the counter's index in the driver's table.
func (v CounterView) ID() int32 { return v.value.ID() }

// TypeID returns the counter's type.
func (v CounterView) TypeID() int32 { return v.typeID }

// RegistrationID returns the counter's registration id.
func (v CounterView) RegistrationID() int64 { return v.registrationID }
