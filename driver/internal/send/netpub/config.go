package netpub

import (
	"time"

	"github.com/aeron/aeron/driver/internal/send/flow"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/wire"
)

// Config describes a publication.
type Config struct {
	ID int64 // registration id, which is also the token that publishers ring with
	wire.Stream

	Log  *logbuf.Log
	Flow *logbuf.Flow // Counters.SenderPosition is always one of its consumers

	Counters Counters

	FlowControl flow.Config
	Group       bool // multicast or multi-destination cast
	TTL         int32
	MaxResend   int
	Linger      time.Duration
	Stamp       wire.Stamp // channel-snd-ts-offset

	SignalEndOfStream       bool
	SpiesSimulateConnection bool
	WantsResponse           bool // it is the request half of a response channel
}

// Counters are a publication's own counters. The four positions start at the log's.
type Counters struct {
	PublisherPosition, PublisherLimit counters.Counter
	SenderPosition, SenderLimit       counters.Counter
	BackPressure, NAKsReceived        counters.Counter
	Receivers                         counters.Counter // fc-receivers; only under min and tagged
}
