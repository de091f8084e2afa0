package netimage

import (
	"time"

	"github.com/aeron/aeron/driver/internal/receive/congestion"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/lossreport"
	"github.com/aeron/aeron/internal/wire"
)

// Config describes an image.
type Config struct {
	ID    int64 // correlation id, which is also the token that subscribers ring with
	Setup wire.Setup

	Log         *logbuf.Log
	Subscribers logbuf.Consumers // those that hold the image back

	Counters Counters
	Loss     lossreport.Recorder

	Congestion congestion.Config
	NAKDelay   time.Duration // for unicast
	Group      bool          // NAKs wait a random time, because others may have lost the same
	Reliable   bool
	Rejoin     bool
}

// Counters are an image's own counters. The two positions start at the setup's.
type Counters struct {
	HighWaterMark, Position counters.Counter
	NAKsSent                counters.Counter
}
