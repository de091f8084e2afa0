package reassembly

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/aeron/aeron/internal/wire"
)

var sender = netip.MustParseAddrPort("10.0.0.1:1")

func TestFrameComesOutOnlyOnceEveryBlockIsThere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var b Buffer
	for i := range int32(200) {
		blocks := 2 + random.IntN(wire.MaxDatagram/block-1)>>random.IntN(10)
		want := make([]byte, blocks*block)
		for j := range want {
			want[j] = byte(random.Uint32())
		}
		for seen := map[int]bool{}; len(seen) < blocks; {
			start := max(0, random.IntN(blocks+blocks/4)-blocks/4)
			end := min(blocks, start+1+random.IntN(blocks-1))
			for j := start; j < end; j++ {
				seen[j] = true
			}
			id := wire.FrameID{TermID: i, Space: int32(len(want))}
			got := b.Add(&wire.Piece{Frame: id, At: start * block, Bytes: want[start*block : end*block]}, sender)
			if complete := len(seen) == blocks; complete != (got != nil) || complete && !bytes.Equal(got, want) {
				t.Fatalf("with %d of %d blocks it gave %d bytes", len(seen), blocks, len(got))
			}
		}
	}
}

func half(offset int32, at int) *wire.Piece {
	return &wire.Piece{Frame: wire.FrameID{TermOffset: offset, Space: 2 * block}, At: at, Bytes: make([]byte, block)}
}

func TestSendersAndEditionsAreNotMixed(t *testing.T) {
	var b Buffer
	b.Add(half(0, 0), sender)
	restamped := half(0, block)
	restamped.Frame.Edition++
	if b.Add(restamped, sender) != nil || b.Add(half(0, block), netip.MustParseAddrPort("10.0.0.2:1")) != nil {
		t.Error("a frame was completed with another's piece")
	}
	if b.Add(half(0, block), sender) == nil {
		t.Error("the frame's own piece did not complete it")
	}
}

func TestOldestFrameIsForgottenWithoutAllocating(t *testing.T) {
	var b Buffer
	offset := int32(0)
	if n := testing.AllocsPerRun(3, func() {
		for range MaxFrames + 1 {
			offset += 64
			b.Add(half(offset, 0), sender)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
	if b.Add(half(offset-64*(MaxFrames-1), block), sender) == nil || b.Add(half(offset-64*MaxFrames, block), sender) != nil {
		t.Errorf("it did not keep just the last %d", MaxFrames)
	}
}
