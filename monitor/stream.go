package monitor

import (
	"time"

	"github.com/aeron/aeron/internal/cnc"
)

// Snapshot is the state of a driver at about one moment.
type Snapshot struct {
	Time     time.Time `json:"time"`
	Driver   Driver    `json:"driver"`
	Clients  []Client  `json:"clients"`
	Streams  []Stream  `json:"streams"` // by stream id, then age
	Counters []Counter `json:"-"`

	Unmatched []Unmatched `json:"unmatched,omitempty"`
	Unwanted  []Unwanted  `json:"unwanted,omitempty"`
}

// Stream is one publisher's messages as far as this driver sees them. Positions and lags count bytes, headers included,
// and no lag is negative.
type Stream struct {
	StreamKey
	// ID is the registration id of the publication or, if that is on another driver, of the image.
	ID      int64  `json:"id"`
	Channel string `json:"channel"`
	// Position is how far the publisher has written or, if it is on another driver, the furthest that was seen.
	Position int64 `json:"position"`
	// Rate is in bytes a second. It is 0 until Snapshot.SetRates is called.
	Rate float64 `json:"rate"`
	// Slowest is the consumer furthest behind, and so the one that holds a back-pressured publisher. It is nil if
	// there is no consumer.
	Slowest *Consumer `json:"slowest,omitempty"`

	// Peers names the drivers at the other end of a secure channel, separated by commas: the receivers of a
	// publication, or else the sender.
	Peers string `json:"peers,omitempty"`

	Publisher   *Publisher   `json:"publisher,omitempty"` // nil if it is on another driver
	Images      []Image      `json:"images,omitempty"`
	Subscribers []Subscriber `json:"subscribers,omitempty"`

	sampled time.Time
}

// Lag returns how far the slowest consumer is behind.
func (s *Stream) Lag() int64 {
	if s.Slowest == nil {
		return 0
	}
	return s.Slowest.Lag
}

// Publisher is the writing end of a stream.
type Publisher struct {
	// Client is the first that added the publication; others may share a concurrent one. Upstream's drivers
	// before 1.50 do not record it.
	Client  Client `json:"client"`
	LogFile string `json:"log_file"`
	Limit   int64  `json:"limit"`
	// Connected is set while the stream has a subscriber or receiver.
	Connected bool `json:"connected"`
	// BackPressured is set while an offer would fail because of the stream's Slowest consumer.
	BackPressured bool `json:"back_pressured"`
	// Closed is set once every publisher has left, and the stream only drains.
	Closed bool `json:"closed"`
	// Reason says why an open publication is unconnected or cannot go on, and Remedy what to do about it.
	Reason string  `json:"reason,omitempty"`
	Remedy string  `json:"remedy,omitempty"`
	Sender *Sender `json:"sender,omitempty"` // nil for IPC
}

// Sender is the driver's part in publishing over UDP.
type Sender struct {
	Position           int64 `json:"position"`
	Limit              int64 `json:"limit"` // set by flow control
	BackPressureEvents int64 `json:"back_pressure_events"`
	NAKs               int64 `json:"naks"`
	// Receiver is the address of the receiver that sets the limit, and ReceiverPosition what it last reported. Only
	// this module's driver records them.
	Receiver         string `json:"receiver,omitempty"`
	ReceiverPosition int64  `json:"receiver_position,omitempty"`
	// RoundTrip and PacingRate, in bytes a second, are those of the slowest path that sets the pace. Each is zero until
	// pacing has found it, and a path that has never been filled has no rate.
	RoundTrip  time.Duration `json:"round_trip_ns,omitempty"`
	PacingRate int64         `json:"pacing_rate,omitempty"`
	// RepairedBytes were sent again, and are RepairShare of all that was sent. Only this module's driver records these four.
	RepairedBytes int64   `json:"repaired_bytes,omitempty"`
	RepairShare   float64 `json:"repair_share,omitempty"`
}

// Image is the driver's copy of a stream that it receives over UDP.
type Image struct {
	ID            int64  `json:"id"`
	Channel       string `json:"channel"`
	LogFile       string `json:"log_file"`
	Position      int64  `json:"position"` // received without gaps
	HighWaterMark int64  `json:"high_water_mark"`
	NAKs          int64  `json:"naks"`
	// HeldBack is set while a subscriber has left most of the window unread, so that the sender must wait for it.
	HeldBack bool `json:"held_back"`
	// Reason says what is wrong with the path from the sender, and Remedy what to do about it. Only this
	// module's driver records them.
	Reason string `json:"reason,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

// Subscriber is one subscription's place in a stream.
type Subscriber struct {
	ID     int64  `json:"id"` // the subscription's registration id
	Client Client `json:"client"`
	// ImageID is the Image that it reads, or the Stream's ID for IPC and spies.
	ImageID  int64 `json:"image_id"`
	Position int64 `json:"position"`
	Lag      int64 `json:"lag"`
	// Dropped is set for an untethered subscriber that was left behind, and holds nobody back.
	Dropped bool `json:"dropped,omitempty"`
}

// ConsumerKind tells the parties that can hold a publisher back.
type ConsumerKind string

// The kinds of consumer.
const (
	LocalSubscriber ConsumerKind = "subscriber" // a client of this driver
	RemoteReceiver  ConsumerKind = "receiver"   // the driver at the other end, its subscribers or the path to it
	LocalSender     ConsumerKind = "sender"     // this driver, which has data that it may send
)

// Consumer is a party that a publisher waits for.
type Consumer struct {
	Kind    ConsumerKind `json:"kind"`
	Client  Client       `json:"client,omitzero"`   // of a LocalSubscriber
	Address string       `json:"address,omitempty"` // of a RemoteReceiver, if the driver records it
	Lag     int64        `json:"lag"`
}

// String names the consumer for an operator.
func (c Consumer) String() string {
	switch {
	case c.Kind == LocalSubscriber:
		return c.Client.String()
	case c.Kind == LocalSender:
		return "this driver's sender"
	case c.Address == "":
		return "a remote receiver"
	}
	return "receiver " + c.Address
}

// Snapshot reads the counters, and the metadata of each stream's log. Its cost is linear in their number.
func (m *Monitor) Snapshot() (*Snapshot, error) {
	return read(m, func(f *cnc.File) (*Snapshot, error) {
		s := &Snapshot{Time: time.Now(), Driver: m.driver(f), Counters: readCounters(f.Counters)}
		s.Clients = clientsOf(s.Counters)
		s.Streams = assemble(m.dir, f.Counters, s.Counters, s.Clients)
		s.listUnmatched()
		return s, nil
	})
}

// SetRates sets the Rate of each stream that an earlier snapshot of the same driver also has. earlier may be nil.
func (s *Snapshot) SetRates(earlier *Snapshot) {
	if earlier == nil || !earlier.Driver.Started.Equal(s.Driver.Started) {
		return
	}
	before := make(map[int64]*Stream, len(earlier.Streams))
	for i := range earlier.Streams {
		before[earlier.Streams[i].ID] = &earlier.Streams[i]
	}
	for i := range s.Streams {
		now := &s.Streams[i]
		if then := before[now.ID]; then != nil && now.sampled.After(then.sampled) {
			now.Rate = float64(max(now.Position-then.Position, 0)) / now.sampled.Sub(then.sampled).Seconds()
		}
	}
}
