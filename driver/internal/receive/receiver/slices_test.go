package receiver

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/receive/netimage"
	"github.com/aeron/aeron/driver/internal/send/slicing"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// sliced cuts frames that start at position 0 into slices with bodies of 128 bytes.
func sliced(frames []byte) [][]byte {
	return new(slicing.Batch).Cut(wire.SliceHeader{Stream: ours, TermID: setup.TermID}, frames, 160)
}

// fourSlices carry frames at 0, 64, 320 and 448. The second spans three of them, and the third two.
func fourSlices() [][]byte { return sliced(frames(0, 64, 256, 128, 64)) }

func TestFrameIsHiddenUntilItsLastPieceComes(t *testing.T) {
	r, s := newRig(t).connect(), fourSlices()
	_, _, status := r.lastStatus()
	expect(t, "the offer", status.Image.TakesSlices, true)
	r.send(s[3], s[0], s[2], s[0], s[2])
	expect(t, "without the middle", r.read(), []int64{0})
	r.run(time.Millisecond)
	expect(t, "NAKs, which cover whole frames", heard(r.peer, wire.ParseNAK), []wire.NAK{nak(64, 256)})
	r.send(s[1])
	expect(t, "with it", r.read(), []int64{64, 320, 448})
	r.send(s...)
	expect(t, "after duplicates", r.read(), nil)
	expect(t, "invalid", r.count(counters.InvalidPackets), 0)
}

func TestUnreliableImageDropsAFrameThatLostAPiece(t *testing.T) {
	r, s := newRig(t).connect(func(c *netimage.Config) { c.Reliable = false }), fourSlices()
	r.send(s[0], s[2], s[3])
	r.send(s[1])
	expect(t, "messages", r.read(), []int64{0, -1, 320, 448})
}

func TestBadFrameInPiecesNeverReachesTheLog(t *testing.T) {
	badType := frames(0, 256)
	badType[6] = byte(wire.TypeNAK)
	for name, b := range map[string][]byte{"of a bad type": badType, "longer than the MTU": frames(0, 1440)} {
		r := newRig(t).connect()
		r.send(sliced(b)...)
		expect(t, "messages "+name, r.read(), nil)
		expect(t, "counted "+name, r.count(counters.InvalidPackets) > 0, true)
		r.send(fourSlices()...)
		expect(t, "messages after one "+name, r.read(), []int64{0, 64, 320, 448})
	}
}

func TestFramesInPiecesGetTheirTimestamps(t *testing.T) {
	r := newRig(t).connect()
	r.endpoints[endpointID].config.ChannelStamp = wire.StampPayload(0)
	before := epochNano()
	r.send(fourSlices()...)
	if stamps := r.read(); len(stamps) != 4 || slices.Min(stamps) < before-int64(time.Hour) {
		t.Errorf("got %v at %d", stamps, before)
	}
}

// FuzzSlices sends the slices of a stream in the order that a script gives, some with a byte changed.
func FuzzSlices(f *testing.F) {
	f.Add([]byte{0, 0, 0, 2, 0, 0, 1, 0, 0, 3, 24, 96, 3, 0, 0, 4, 26, 32, 5, 0, 0}, true)
	f.Add([]byte{0, 96, 32, 1, 0, 0, 2, 8, 128, 7, 0, 0}, false)
	f.Fuzz(func(t *testing.T, script []byte, reliable bool) {
		var rebuilt counters.Counter
		r := newRig(t).connect(func(c *netimage.Config) { c.Reliable, rebuilt = reliable, c.Counters.Position })
		all, changed := sliced(frames(0, 64, 256, 128, 64, 96, 512, 64, 160)), false
		for ; len(script) >= 3; script = script[3:] {
			d := slices.Clone(all[int(script[0])%len(all)])
			d[int(script[1])%len(d)] ^= script[2]
			changed = changed || script[2] != 0
			r.send(d)
			for must(r.reader.BlockPoll(func(block []byte, _, _ int32) {
				for len(block) > 0 {
					frame, rest, span := wire.NextFrame(block)
					kind, _ := wire.TypeOf(frame)
					if kind != wire.TypePad && !wire.ParseData(frame, new(wire.Data)) {
						t.Fatalf("a bad frame was delivered: %x", frame)
					}
					if at := int64(binary.LittleEndian.Uint32(frame[8:])); kind != wire.TypePad && !changed {
						expect(t, "frame", frame, frames(at, span))
					}
					block = rest
				}
			}, termLength)) > 0 {
				continue
			}
			expect(t, "position", r.reader.Position(), rebuilt.Get())
		}
	})
}
