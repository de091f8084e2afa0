package monitor

import (
	"bytes"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/counters"
)

// Counter is one of the driver's counters, or one that a client added.
type Counter struct {
	ID     int32 `json:"id"`
	TypeID int32 `json:"type_id"`
	// Type names one of the driver's types, such as "system" or "sub-pos". It is empty for any other.
	Type           string `json:"type,omitempty"`
	Value          int64  `json:"value"`
	Label          string `json:"label"`
	RegistrationID int64  `json:"registration_id"`
	OwnerID        int64  `json:"owner_id"` // a client's id, or -1
	ReferenceID    int64  `json:"reference_id"`

	// The rest is the key, decoded as far as the type is known.
	Stream  *StreamKey `json:"stream,omitempty"`
	Channel string     `json:"channel,omitempty"` // cut if it is over some 300 bytes
	Address string     `json:"address,omitempty"`
	Name    string     `json:"name,omitempty"` // of a counter of type "tls", such as "dropped_plain"
	Key     []byte     `json:"key,omitempty"`  // of a type that is not the driver's, without trailing zeros
}

// StreamKey identifies a stream wherever it goes, however its channel is spelled.
type StreamKey struct {
	SessionID int32 `json:"session_id"`
	StreamID  int32 `json:"stream_id"`
}

// Counters returns every allocated counter, in order of id.
func (m *Monitor) Counters() ([]Counter, error) {
	return read(m, func(f *cnc.File) ([]Counter, error) { return readCounters(f.Counters), nil })
}

func readCounters(table *counters.Reader) []Counter {
	n := 0
	for range table.All() {
		n++
	}
	list := make([]Counter, 0, n)
	for id := range table.All() {
		if spec, ok := table.Describe(id); ok {
			list = append(list, decodeCounter(id, spec))
		}
	}
	return list
}

func decodeCounter(id int32, spec counters.Spec) Counter {
	c := Counter{
		ID: id, TypeID: spec.TypeID, Type: counters.TypeName(spec.TypeID), Value: spec.Value, Label: spec.Label,
		RegistrationID: spec.RegistrationID, OwnerID: spec.OwnerID, ReferenceID: spec.ReferenceID,
	}
	switch counters.LayoutOf(spec.TypeID) {
	case counters.LayoutStream:
		if s, ok := counters.DecodeStream(spec.Key, spec.Label); ok {
			c.Stream, c.Channel, c.RegistrationID = &StreamKey{s.SessionID, s.StreamID}, s.Channel, s.RegistrationID
		}
	case counters.LayoutChannel:
		c.Channel, _ = counters.DecodeChannel(spec.Key)
	case counters.LayoutAddress:
		_, c.Address, _ = counters.DecodeAddress(spec.Key)
	case counters.LayoutClient:
		c.OwnerID, _ = counters.DecodeClient(spec.Key)
	case counters.LayoutOpaque:
		if id, ok := counters.SecurityIDOf(spec.Key); ok && c.TypeID == counters.TypeSecurity {
			c.Name = id.Name()
		} else if c.Type == "" {
			c.Key = bytes.TrimRight(spec.Key, "\x00")
		}
	}
	return c
}

// Client is a program's connection to the driver. One that has added nothing is not seen.
type Client struct {
	ID      int64  `json:"id"`
	Name    string `json:"name,omitempty"`
	PID     int    `json:"pid,omitempty"` // in its own pid namespace; upstream's clients do not give it
	Version string `json:"version,omitempty"`
	// Heartbeat is its last sign of life. It is zero for a client that has gone.
	Heartbeat time.Time `json:"heartbeat,omitzero"`
}

// String names the client as well as it is known: "orders (pid 412)", "orders (client 3)" or "client 3".
func (c Client) String() string {
	if c.ID <= 0 {
		return "unknown"
	}
	id := "client " + strconv.FormatInt(c.ID, 10)
	if c.PID != 0 {
		id = "pid " + strconv.Itoa(c.PID)
	}
	if c.Name == "" {
		return id
	}
	return fmt.Sprintf("%s (%s)", c.Name, id)
}

func clientsOf(list []Counter) []Client {
	clients := []Client{}
	for i := range list {
		if c := &list[i]; c.TypeID == counters.TypeClientHeartbeat {
			info := counters.ParseClientInfo(c.Label)
			client := Client{ID: c.OwnerID, Name: info.Name, PID: info.PID, Version: info.Version}
			if c.Value > 0 {
				client.Heartbeat = time.UnixMilli(c.Value)
			}
			clients = append(clients, client)
		}
	}
	return clients
}

// CounterTypes yields the id and name of each of the driver's counter types, in order.
func CounterTypes() iter.Seq2[int32, string] {
	return func(yield func(int32, string) bool) {
		for id := range counters.TypeUnwanted + 1 {
			if name := counters.TypeName(id); name != "" && !yield(id, name) {
				return
			}
		}
	}
}
