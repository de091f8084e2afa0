package engine

import (
	"errors"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/wire"
)

func TestShutdownReportsWhatAReceiverThatHasGoneNeverGot(t *testing.T) {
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

		err := r.engine.Close()
		r.engine.err = nil // the rig expects a clean stop
		if !errors.Is(err, streams.ErrUndelivered) {
			t.Errorf("with farewell=%t, Close returned %v", farewell, err)
		}
	}
}

func TestShutdownWaitsForTheSpyOfAnUnconnectedPublication(t *testing.T) {
	const channel = "aeron:udp?endpoint=127.0.0.1:9|interface=127.0.0.1:4000"
	r := newRig(t, settings.Config{})
	p := r.do(pub(channel, 1))
	r.do(sub("aeron-spy:"+channel, 1))
	spy := r.counter(r.images(command.OnAvailableImage)[0].CounterID)
	log, socket := r.open(p.LogPath), r.network.bound[4000]
	status := wire.Status{Stream: wire.Stream{SessionID: p.SessionID, StreamID: 1}, TermID: log.InitialTermID(), Window: 4096}
	socket.hear(status.Append(nil))
	r.settle()
	reserve(log, 64)
	log.Mapping().Bytes().PutInt32(20, log.InitialTermID())
	log.Mapping().Bytes().StoreInt64(0, int64(wire.TypeData)<<48|64)
	r.settle()
	status.TermOffset, status.EndOfStream = 64, true
	socket.hear(status.Append(nil))
	r.settle()
	equal(t, "connected", log.Connected(), false)

	_, drained, _ := r.engine.conductor.Shutdown()
	done := func() bool {
		r.pass(time.Second)
		select {
		case <-drained:
			return true
		default:
			return false
		}
	}
	equal(t, "drained before the spy has read", done(), false)
	spy.Set(64)
	equal(t, "drained after it has", done(), true) // and the rig checks that the stop reports nothing
}
