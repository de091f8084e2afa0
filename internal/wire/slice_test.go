package wire

import (
	"bytes"
	"testing"
)

// threeParts returns a slice that ends one frame, holds a second and begins a third.
func threeParts() []byte {
	body := dataFrame(twoFrames(), TypeData, 0xC0, 100)[32:160]
	h := SliceHeader{Stream: stream, TermID: 2, TermOffset: 96, Before: 32, FrameSpace: 64, Edition: 9}
	return h.Append(nil, body)
}

func TestSliceLayout(t *testing.T) {
	b := threeParts()
	if want := unhex(t, "a0000000 0047ffff 60000000 11000000 22000000 02000000 2000 4000 09000000"); !bytes.HasPrefix(b, want) {
		t.Errorf("the header is %x", b[:SliceHeaderLength])
	}
	var s Slice
	if !ParseSlice(b, &s) || s.Stream != stream ||
		s.Lead.Frame != (FrameID{64, 2, 64, 9}) || s.Lead.At != 32 || len(s.Lead.Bytes) != 32 ||
		s.Data != (Data{Stream: stream, TermID: 2, TermOffset: 128, Span: 64}) || len(s.Frames) != 64 ||
		s.Trail.Frame != (FrameID{192, 2, 128, 9}) || s.Trail.At != 0 || len(s.Trail.Bytes) != 32 {
		t.Errorf("got %+v", s)
	}
}

func TestParseSliceRefusesBadShapes(t *testing.T) {
	set := func(at int, v int32) []byte {
		b := threeParts()
		le.PutUint32(b[at:], uint32(v))
		return b
	}
	for name, b := range map[string][]byte{
		"truncated":               threeParts()[:128],
		"no body":                 new(SliceHeader).Append(nil, nil),
		"a heartbeat inside":      new(SliceHeader).Append(nil, Data{}.AppendHeartbeat(nil)),
		"another extension":       set(4, -1<<16),
		"negative offset":         set(8, -96),
		"lead before the term":    set(8, 0),
		"frames of another place": set(8, 128),
		"of another session":      set(12, 0),
		"of another term":         set(20, 0),
		"lead not aligned":        set(24, 64<<16|8),
		"lead with a header":      set(24, 32<<16),
		"lead past its frame":     set(24, 32<<16|32),
		"whole frame's version":   set(68, 0x0001C001),
		"trail below a header":    set(128, 8),
		"trail negative":          set(128, -100),
		"trail beyond any MTU":    set(128, MaxDatagram+1),
		"trail's offset":          set(136, 0),
		"trail's stream":          set(144, 0),
	} {
		if ParseSlice(b, new(Slice)) {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestStatusOffersSlices(t *testing.T) {
	b := Status{Image: ImageReport{ID: 1, TakesSlices: true}}.Append(nil)
	if s, ok := ParseStatus(b); !ok || !s.Image.TakesSlices || i32(b, 0) != statusLength {
		t.Errorf("%x decodes as %+v", b, s)
	}
}

func FuzzParseSlice(f *testing.F) {
	f.Add(threeParts())
	f.Add((&SliceHeader{Stream: stream, TermID: 2, TermOffset: 64}).Append(nil, dataFrame(twoFrames(), TypePad, 0xC0, 1000)))
	f.Fuzz(func(t *testing.T, b []byte) {
		var s Slice
		if !ParseSlice(b, &s) {
			return
		}
		if !bytes.Equal(bytes.Join([][]byte{s.Lead.Bytes, s.Frames, s.Trail.Bytes}, nil), b[SliceHeaderLength:]) {
			t.Fatalf("the parts are not the body: %+v", s)
		}
		for _, p := range []Piece{s.Lead, s.Trail} {
			n, space := len(p.Bytes), int(p.Frame.Space)
			if n > 0 && (!aligned(p.Frame.TermOffset|int32(p.At|n|space)) || p.At+n > space || n == space || space > MaxDatagram) {
				t.Fatalf("%+v is not a part of its frame", p)
			}
		}
		if len(s.Frames) > 0 && !ParseData(s.Frames, new(Data)) {
			t.Fatalf("unchecked frames: %x", s.Frames)
		}
	})
}
