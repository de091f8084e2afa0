package wire

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"
)

var stream = Stream{SessionID: 0x11, StreamID: 0x22}

func unhex(t *testing.T, s string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

type frame interface{ Append([]byte) []byte }

func checkLayout[F frame](t *testing.T, f F, parse func([]byte) (F, bool), layout string) {
	t.Helper()
	want := unhex(t, layout)
	if got := f.Append(nil); !bytes.Equal(got, want) {
		t.Errorf("%T encodes as\n%x, want\n%x", f, got, want)
	}
	if got, ok := parse(want); !ok || !reflect.DeepEqual(got, f) {
		t.Errorf("decoded %+v, %v; want %+v", got, ok, f)
	}
	for n := range want {
		if _, ok := parse(want[:n]); ok {
			t.Errorf("%T cut to %d bytes was accepted", f, n)
		}
	}
	want[4] = 1
	if _, ok := parse(want); ok {
		t.Errorf("%T of version 1 was accepted", f)
	}
}

func TestControlFrameLayouts(t *testing.T) {
	tag := GroupTag{Value: 9, Set: true}
	checkLayout(t, Setup{stream, 1, 2, 64, 65536, 1408, 3, true, true, false}, ParseSetup,
		"28000000 00c00500 40000000 11000000 22000000 01000000 02000000 00000100 80050000 03000000")
	checkLayout(t, Status{stream, 2, 64, 4096, 7, GroupTag{}, true, false, ImageReport{}}, ParseStatus,
		"24000000 00800300 11000000 22000000 02000000 40000000 00100000 0700000000000000")
	checkLayout(t, Status{stream, 2, 64, 4096, 7, tag, false, true, ImageReport{}}, ParseStatus,
		"2c000000 00400300 11000000 22000000 02000000 40000000 00100000 0700000000000000 0900000000000000")
	checkLayout(t, NAK{stream, 2, 64, 96}, ParseNAK, "1c000000 00000200 11000000 22000000 02000000 40000000 60000000")
	checkLayout(t, Error{stream, 7, tag, 13, []byte("no")}, ParseError,
		"2a000000 00080400 11000000 22000000 0700000000000000 0900000000000000 0d000000 02000000 6e6f")
	checkLayout(t, RTT{stream, 5, 6, 7, true}, ParseRTT,
		"28000000 00800600 11000000 22000000 0500000000000000 0600000000000000 0700000000000000")
	checkLayout(t, ResponseSetup{stream, 5}, ParseResponseSetup, "14000000 00000b00 11000000 22000000 05000000")
}

func checkTrailer[F frame](t *testing.T, plain, extended F, parse func([]byte) (F, bool), layout string) {
	t.Helper()
	want := append(plain.Append(nil), unhex(t, layout)...)
	if got := extended.Append(nil); !bytes.Equal(got, want) {
		t.Errorf("%T encodes as\n%x, want\n%x", plain, got, want)
	}
	if got, ok := parse(append(want, 1, 2, 3)); !ok || !reflect.DeepEqual(got, extended) {
		t.Errorf("with unknown fields, decoded %+v, %v", got, ok)
	}
	if got, ok := parse(want[:len(want)-1]); !ok || !reflect.DeepEqual(got, plain) {
		t.Errorf("with a short trailer, decoded %+v, %v", got, ok)
	}
}

func TestTrailersLeaveTheFrameAsItIs(t *testing.T) {
	checkTrailer(t, Setup{TermLength: 1 << 16, MTU: 64}, Setup{TermLength: 1 << 16, MTU: 64, Extended: true}, ParseSetup, "476f4131")
	checkTrailer(t, Status{}, Status{Image: ImageReport{ID: 1, Start: 2, Skipped: 3}}, ParseStatus, "476f4131 0100000000000000 0200000000000000 0300000000000000 00")
	for _, bad := range []ImageReport{{ID: -1}, {ID: 1, Start: -1}, {ID: 1, Skipped: -1}} {
		if _, ok := ParseStatus(Status{Image: bad}.Append(nil)); ok {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestImpossibleSetupsAreRefused(t *testing.T) {
	for name, spoil := range map[string]func(*Setup){
		"odd term":       func(s *Setup) { s.TermLength = 100 << 10 },
		"short term":     func(s *Setup) { s.TermLength = 32 << 10 },
		"negative term":  func(s *Setup) { s.TermLength = -1 << 31 },
		"offset at end":  func(s *Setup) { s.TermOffset = s.TermLength },
		"odd offset":     func(s *Setup) { s.TermOffset = 8 },
		"earlier term":   func(s *Setup) { s.TermID = -1 },
		"mtu of nothing": func(s *Setup) { s.MTU = 32 },
		"odd mtu":        func(s *Setup) { s.MTU = 1400 },
		"long mtu":       func(s *Setup) { s.MTU = 65536 },
	} {
		s := Setup{TermLength: 64 << 10, MTU: 1408}
		spoil(&s)
		if _, ok := ParseSetup(s.Append(nil)); ok {
			t.Errorf("%s: accepted", name)
		}
	}
}

// dataFrame appends a frame of the given length, without its body if it is padding.
func dataFrame(b []byte, t Type, flags byte, length int) []byte {
	b = begin(b, length, flags, t, int32(64+len(b)), stream.SessionID, stream.StreamID, 2, 0, 0)
	if t == TypePad {
		return b
	}
	return append(b, make([]byte, space(uint32(length))-DataHeaderLength)...)
}

func twoFrames() []byte { return dataFrame(dataFrame(nil, TypeData, 0xC0, 40), TypeData, 0xC0, 64) }

func TestParseData(t *testing.T) {
	var d Data
	for span, b := range map[int32][]byte{
		32:   dataFrame(nil, TypeData, 0xC0, 32),
		128:  twoFrames(),
		1152: dataFrame(twoFrames(), TypePad, 0xC0, 1000),
		96:   dataFrame(dataFrame(nil, TypePad, 0xC0, 32), TypeData, 0xC0, 33),
	} {
		if want := (Data{Stream: stream, TermID: 2, TermOffset: 64, Span: span}); !ParseData(b, &d) || d != want {
			t.Errorf("got %+v, want %+v", d, want)
		}
	}
	heartbeat := Data{Stream: stream, TermID: 2, TermOffset: 64, EndOfStream: true, Revoked: true}
	b := heartbeat.AppendHeartbeat(nil)
	if want := unhex(t, "00000000 00f00100 40000000 11000000 22000000 02000000 0000000000000000"); !bytes.Equal(b, want) {
		t.Errorf("heartbeat is %x", b)
	}
	if !ParseData(b, &d) || d != heartbeat {
		t.Errorf("heartbeat decodes as %+v", d)
	}
}

func TestParseDataRefusesBadShapes(t *testing.T) {
	set := func(at int, v int32) []byte {
		b := twoFrames()
		le.PutUint32(b[at:], uint32(v))
		return b
	}
	for name, b := range map[string][]byte{
		"cut in a frame":        twoFrames()[:96],
		"not rounded up":        twoFrames()[:40],
		"zero filler":           append(twoFrames(), make([]byte, 32)...),
		"joined heartbeat":      append(Data{}.AppendHeartbeat(nil), twoFrames()...),
		"frames inside padding": append(dataFrame(nil, TypePad, 0xC0, 64), twoFrames()...),
		"length below a header": set(64, 8),
		"negative length":       set(64, -64),
		"length past the end":   set(64, 65),
		"later version":         set(68, 0x0001C001),
		"later type":            set(68, 0x0002C000),
		"later offset":          set(72, 0),
		"later session":         set(76, 0),
		"later stream":          set(80, 0),
		"later term":            set(84, 0),
		"negative offset":       set(8, -64),
		"endless padding":       dataFrame(nil, TypePad, 0xC0, 1<<31-1),
	} {
		if ParseData(b, new(Data)) {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestStamp(t *testing.T) {
	b := dataFrame(twoFrames(), TypeData, flagEnd, 64)
	StampPayload(8).Apply(b, 7) // too far in for the first frame, and the third begins no message
	StampReserved().Apply(b, 5)
	Stamp{}.Apply(b, 9)
	for at, want := range map[int]int64{24: 5, 40: 0, 88: 5, 104: 7, 152: 0, 168: 0} {
		if got := i64(b, at); got != want {
			t.Errorf("at %d: %d, want %d", at, got, want)
		}
	}
}

func reencodes[F frame](t *testing.T, b []byte, parse func([]byte) (F, bool)) {
	if f, ok := parse(b); ok {
		if again, ok := parse(f.Append(nil)); !ok || !reflect.DeepEqual(again, f) {
			t.Errorf("%+v became %+v", f, again)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []frame{
		Setup{TermLength: 1 << 16, MTU: 64}, Status{GroupTag: GroupTag{Set: true}}, NAK{},
		Setup{TermLength: 1 << 16, MTU: 64, Extended: true}, Status{Image: ImageReport{ID: 1}}, Error{Text: []byte("x")}, RTT{}, ResponseSetup{},
	} {
		f.Add(seed.Append(nil))
	}
	f.Add(dataFrame(twoFrames(), TypePad, 0xC0, 1000))
	f.Fuzz(func(t *testing.T, b []byte) {
		reencodes(t, b, ParseSetup)
		reencodes(t, b, ParseStatus)
		reencodes(t, b, ParseNAK)
		reencodes(t, b, ParseError)
		reencodes(t, b, ParseRTT)
		reencodes(t, b, ParseResponseSetup)
		var d Data
		if !ParseData(b, &d) || d.Span == 0 {
			return
		}
		StampPayload(3).Apply(b, -1)
		at := d.TermOffset
		for len(b) > 0 {
			frame, rest, span := NextFrame(b)
			if i32(frame, 8) != at || streamAt(frame, 12) != d.Stream {
				t.Fatalf("the frame at %d is misplaced: %x", at, frame)
			}
			at, b = at+int32(span), rest
		}
		if at != d.TermOffset+d.Span {
			t.Fatalf("frames end at %d, not %d", at, d.TermOffset+d.Span)
		}
	})
}
