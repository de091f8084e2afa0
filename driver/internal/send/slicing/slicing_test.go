package slicing

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/aeron/aeron/driver/internal/receive/reassembly"
	"github.com/aeron/aeron/internal/wire"
)

func TestPays(t *testing.T) {
	for _, c := range []struct {
		name    string
		lengths []int
		want    bool
	}{
		{"a lone message", []int{64}, false},
		{"a lone full datagram", []int{1408}, false},
		{"one fragmented message", []int{1408, 1408, 1408, 96}, false},
		{"full datagrams", slices.Repeat([]int{1408}, 184), false},
		{"nearly full ones", slices.Repeat([]int{1376}, 184), false},
		{"equal ones that are half empty", slices.Repeat([]int{736}, 184), false},
		{"mixed ones", []int{800, 1300, 900, 1408}, true},
		{"many fragmented messages", slices.Repeat([]int{1408, 1408, 1408, 1024}, 20), true},
	} {
		var datagrams [][]byte
		for _, n := range c.lengths {
			datagrams = append(datagrams, make([]byte, n))
		}
		if got := Pays(datagrams); got != c.want {
			t.Errorf("%s: %t", c.name, got)
		}
	}
}

// randomFrames returns frames from offset 0, which may end in the header of padding, and where each ends.
func randomFrames(random *rand.Rand, longest int) (frames []byte, ends []int) {
	for last := false; !last; {
		at, length := len(frames), 32+random.IntN(longest-31)
		frames = wire.Data{TermOffset: int32(at)}.AppendHeartbeat(frames)
		binary.LittleEndian.PutUint32(frames[at:], uint32(length))
		if last = random.IntN(20) == 0; last && random.IntN(2) == 0 {
			frames[at+6], length = byte(wire.TypePad), 32
		}
		for len(frames) < at+length || len(frames)%32 != 0 {
			frames = append(frames, byte(random.Uint32()))
		}
		ends = append(ends, len(frames))
	}
	return frames, ends
}

func TestSlicesAreEqualAndGiveBackTheFrames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var batch Batch
	for range 300 {
		frames, ends := randomFrames(random, []int{64, 200, 1408, 9000}[random.IntN(4)])
		length := wire.MinSlice + 32*random.IntN(44)
		cut := batch.Cut(wire.SliceHeader{}, frames, length)
		var got []byte
		var pieces reassembly.Buffer
		add := func(p *wire.Piece) {
			if len(p.Bytes) > 0 {
				got = append(got, pieces.Add(p, netip.AddrPort{})...)
			}
		}
		for i, d := range cut {
			var s wire.Slice
			if !wire.ParseSlice(d, &s) || len(d) > length || len(d) < length && i < len(cut)-1 {
				t.Fatalf("slice %d of %d, for length %d, is %x", i, len(cut), length, d)
			}
			add(&s.Lead)
			got = append(got, s.Frames...)
			add(&s.Trail)
			if len(got) != batch.Whole(i+1) || len(got) > 0 && !slices.Contains(ends, len(got)) {
				t.Fatalf("%d slices gave %d bytes; Whole says %d", i+1, len(got), batch.Whole(i+1))
			}
		}
		if !bytes.Equal(got, frames) {
			t.Fatal("the frames came back changed")
		}
	}
	frames, _ := randomFrames(random, 1408)
	if n := testing.AllocsPerRun(10, func() { batch.Cut(wire.SliceHeader{}, frames, 1408) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
