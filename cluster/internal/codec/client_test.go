package codec

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"
)

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		panic(err)
	}
	return b
}

const oneTwo = " 0100000000000000 0200000000000000 "

var goldenClientMessages = map[string]ClientMessage{
	"1000 0300 6f00 1000 0100000000000000 66000000 00030000 01000000 61 01000000 62 01000000 63": {
		Template: SessionConnectRequest, CorrelationID: 1, ResponseStreamID: 102, Version: ProtocolVersion,
		ResponseChannel: "a", Payload: "b", ClientInfo: "c"},
	"1000 0400 6f00 1000" + oneTwo:                 {Template: SessionCloseRequest, TermID: 1, SessionID: 2},
	"1000 0500 6f00 1000" + oneTwo:                 {Template: SessionKeepAlive, TermID: 1, SessionID: 2},
	"1000 0700 6f00 1000" + oneTwo + "01000000 61": {Template: Challenge, CorrelationID: 1, SessionID: 2, Payload: "a"},
	"1000 0800 6f00 1000" + oneTwo + "01000000 61": {Template: ChallengeResponse, CorrelationID: 1, SessionID: 2, Payload: "a"},
	"1c00 1a00 6f00 1000" + oneTwo + "0300000000000000 00000000 00000000": {
		Template: AdminRequest, TermID: 1, SessionID: 2, CorrelationID: 3},
	"2c00 0200 6f00 1000" + oneTwo + "0300000000000000 04000000 02000000 00030000 0500000000000000 01000000 61": {
		Template: SessionEvent, SessionID: 1, CorrelationID: 2, TermID: 3, LeaderID: 4, Code: EventRedirect,
		Version: ProtocolVersion, HeartbeatTimeout: 5, Detail: "a"},
	"1400 0600 6f00 1000" + oneTwo + "03000000 01000000 61": {Template: NewLeaderEvent, TermID: 1, SessionID: 2, LeaderID: 3, Detail: "a"},
	"1800 1b00 6f00 1000" + oneTwo + "00000000 02000000 01000000 61 01000000 62": {
		Template: AdminResponse, SessionID: 1, CorrelationID: 2, Code: AdminUnauthorised, Detail: "a", Payload: "b"},
}

func TestClientMessageBytes(t *testing.T) {
	for text, want := range goldenClientMessages {
		data := unhex(text)
		if got := want.Append([]byte("x")); string(got) != "x"+string(data) {
			t.Errorf("%+v encodes as %x, want %x", want, got[1:], data)
		}
		if got, err := DecodeClientMessage(append(data, 0, 0, 0)); err != nil || got != want {
			t.Errorf("%x with padding decodes as %+v, %v", data, got, err)
		}
		for n := range data {
			if _, err := DecodeClientMessage(data[:n]); !errors.Is(err, ErrTruncated) {
				t.Errorf("%x gives %v", data[:n], err)
			}
		}
	}
}

func TestSessionEventOfAnOlderSchema(t *testing.T) {
	got, err := DecodeClientMessage(unhex("2400 0200 6f00 0c00" + oneTwo + "0300000000000000 04000000 00000000 00030000 01000000 61"))
	want := ClientMessage{Template: SessionEvent, SessionID: 1, CorrelationID: 2, TermID: 3, LeaderID: 4, Version: ProtocolVersion, Detail: "a"}
	if err != nil || got != want {
		t.Errorf("decodes as %+v, %v", got, err)
	}
}

func TestSessionHeader(t *testing.T) {
	data, want := unhex("1800 0100 6f00 1000"+oneTwo+"0300000000000000"), SessionHeader{TermID: 1, SessionID: 2, Time: 3}
	got := make([]byte, SessionHeaderLength)
	if want.Put(got); string(got) != string(data) {
		t.Errorf("encodes as %x", got)
	}
	if h, ok := DecodeSessionHeader(data); !ok || h != want {
		t.Errorf("decodes as %+v, %v", h, ok)
	}
	for _, other := range [][]byte{data[:31], append(unhex("1800 0200 6f00 1000"), data...), append(unhex("1800 0100 6500 1000"), data...)} {
		if _, ok := DecodeSessionHeader(other); ok {
			t.Errorf("%x passes as an application's message", other)
		}
	}
}

func TestFixedFieldsAllocateNothing(t *testing.T) {
	m, buffer := ClientMessage{Template: SessionKeepAlive, TermID: 1}, make([]byte, 0, 64)
	if n := testing.AllocsPerRun(10, func() { m, _ = DecodeClientMessage(m.Append(buffer)) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzDecodeClientMessage(f *testing.F) {
	for text := range goldenClientMessages {
		f.Add(unhex(text))
	}
	f.Add(unhex("1800 0100 6f00 1000" + oneTwo + "0300000000000000"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := DecodeClientMessage(data); err == nil {
			if again, err := DecodeClientMessage(m.Append(nil)); err != nil || again != m {
				t.Fatalf("%+v comes back as %+v, %v", m, again, err)
			}
		}
		if h, ok := DecodeSessionHeader(data); ok {
			again := make([]byte, SessionHeaderLength)
			if h.Put(again); string(again[8:]) != string(data[8:SessionHeaderLength]) {
				t.Fatalf("%x comes back as %x", data, again)
			}
		}
	})
}
