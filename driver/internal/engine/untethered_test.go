package engine

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/wire"
)

var quickToDrop = settings.Config{UntetheredWindowLimitTimeout: time.Second, UntetheredRestingTimeout: time.Second}

// expectDropAndRejoin checks the fate of an untethered subscriber that is a window behind.
func (r *rig) expectDropAndRejoin(slow counters.Counter) {
	r.Helper()
	r.pass(time.Second + 2*tick)
	r.expect(command.OnUnavailableImage)
	r.pass(2 * time.Second)
	equal(r, "the counter", r.expect(command.OnAvailableImage)[0].CounterID, slow.ID())
	equal(r, "the join position", slow.Get(), window)
}

func TestUntetheredSubscriberOfAnImageRejoins(t *testing.T) {
	r := newRig(t, quickToDrop)
	r.do(sub(unicast, 1))
	r.hearSetup(1, 7, logbuf.MinTermLength)
	image := r.images(command.OnAvailableImage)[0]
	_, slow := r.subscribe(unicast+"|tether=false", 1)

	frame := wire.Data{Stream: wire.Stream{SessionID: 7, StreamID: 1}, TermID: r.open(image.LogPath).InitialTermID()}.AppendHeartbeat(nil)
	binary.LittleEndian.PutUint32(frame, window)
	for _, socket := range r.network.bound {
		socket.hear(append(frame, make([]byte, window-len(frame))...))
	}
	r.settle()
	r.counter(image.CounterID).Set(window)
	r.expectDropAndRejoin(slow)
}

func TestUntetheredSpyRejoins(t *testing.T) {
	r := newRig(t, quickToDrop)
	reserve(r.open(r.do(pub(unicast+"|ssc=true", 1)).LogPath), window)
	_, fast := r.subscribe("aeron-spy:"+unicast, 1)
	_, slow := r.subscribe("aeron-spy:"+unicast+"|tether=false", 1)
	fast.Set(window)
	r.expectDropAndRejoin(slow)
}
