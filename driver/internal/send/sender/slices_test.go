package sender

import (
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/wire"
)

var (
	mixed       = []int{800, 1024, 736, 1344, 256}
	mixedSliced = []int{-1408, -1408, -1408, -64}
)

// slicesStatus returns the status message of a receiver that takes slices.
func slicesStatus(position int64) []byte {
	s := status(position, window)
	s.Image = wire.ImageReport{ID: 1, TakesSlices: true}
	return s.Append(nil)
}

// lengths returns the lengths of the data datagrams that s has received: negated for a slice, and 0 for a heartbeat.
func lengths(s udp.Socket) (all []int) {
	for _, d := range s.Receive(nil) {
		var data wire.Data
		if wire.ParseSlice(d.Data, new(wire.Slice)) {
			all = append(all, -len(d.Data))
		} else if wire.ParseData(d.Data, &data) {
			all = append(all, min(int(data.Span), len(d.Data)))
		}
	}
	return all
}

func TestOnlyBatchesThatGainAreSliced(t *testing.T) {
	r := newRig(t, Fixed)
	r.send(slicesStatus(0))
	r.offer(mixed...)
	expect(t, "mixed sizes", lengths(r.peer), mixedSliced)
	r.send(wire.NAK{Stream: ours, Length: 4160}.Append(nil))
	expect(t, "their repair", lengths(r.peer), mixed)
	r.offer(96)
	expect(t, "a lone message", lengths(r.peer), []int{96})
	r.offer(1376, 1376, 1376)
	expect(t, "equal sizes", lengths(r.peer), []int{1376, 1376, 1376})
}

func TestReceiverThatHasNotOfferedGetsNoSlices(t *testing.T) {
	r := newRig(t, Fixed).connect()
	r.offer(mixed...)
	expect(t, "datagrams", lengths(r.peer), mixed)
}

func TestGroupGetsWholeFramesWhileUpstreamListens(t *testing.T) {
	r := newRig(t, Dynamic)
	// publish keeps our receiver alive for a while, and returns what it then gets for a batch.
	publish := func(after time.Duration) []int {
		for ; after > 0; after -= 100 * time.Millisecond {
			r.send(slicesStatus(r.writer.Position()))
			r.run(100 * time.Millisecond)
		}
		r.peer.Receive(nil)
		r.offer(mixed...)
		return lengths(r.peer)
	}
	expect(t, "just after a setup", publish(100*time.Millisecond), mixed)
	expect(t, "alone, with a heartbeat for newcomers", publish(time.Second), append(mixedSliced, 0))
	expect(t, "straight after that", publish(0), mixedSliced)

	must(r.socket(elsewhere).Send(here, [][]byte{wire.Status{Stream: ours, ReceiverID: 5, WantsSetup: true}.Append(nil)}))
	r.run(moment)
	expect(t, "once upstream has asked to join", publish(0), mixed)
	expect(t, "while it may be there", publish(4*time.Second), mixed)
	expect(t, "once it has timed out", publish(2*time.Second), append(mixedSliced, 0))
}

func TestFramesSpanDatagramsThatWereShortened(t *testing.T) {
	r := newRig(t, Fixed)
	r.send(slicesStatus(0))
	p := r.publications[pubID]
	p.SetDatagramLength(550)
	r.offer(1408)
	expect(t, "a long frame", lengths(r.peer), []int{-544, -544, -416})
	r.send(wire.NAK{Stream: ours, Length: 1408}.Append(nil))
	expect(t, "its repair", lengths(r.peer), []int{-544, -544, -416})
	r.offer(544)
	expect(t, "a frame that fits", lengths(r.peer), []int{544})
	p.SetDatagramLength(1 << 20)
	expect(t, "the longest", p.DatagramLength(), 1408)
}
