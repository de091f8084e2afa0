package engine

import (
	"errors"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/pubs"
	"github.com/aeron/aeron/driver/settings"
	"github.com/aeron/aeron/internal/wire"
)

func TestShutdownReportsWhatASilentReceiverNeverGot(t *testing.T) {
	for _, farewell := range []bool{false, true} {
		r := newRig(t, settings.Config{})
		p := r.do(pub("aeron:udp?endpoint=127.0.0.1:9|interface=127.0.0.1:4000", 1))
		log, socket := r.open(p.LogPath), r.network.bound[4000]
		status := wire.Status{Stream: wire.Stream{SessionID: p.SessionID, StreamID: 1}, TermID: log.InitialTermID(), Window: 4096}
		socket.hear(status.Append(nil))
		r.settle()
		equal(t, "connected", log.Connected(), true)
		reserve(log, 64)
		if status.EndOfStream = farewell; farewell {
			socket.hear(status.Append(nil))
		}
		r.pass(6 * time.Second)
		equal(t, "connected", log.Connected(), false)

		// A subscriber that closes gives up the rest. One that is cut off has not.
		err := r.engine.Close()
		r.engine.err = nil // the rig expects a clean stop
		if errors.Is(err, pubs.ErrUndelivered) == farewell {
			t.Errorf("with farewell=%t, Close returned %v", farewell, err)
		}
	}
}
