package codec

import (
	"encoding/binary"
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

const ids = " 0100000000000000 0200000000000000 "

var goldenRequests = map[string]Request{
	"1000 3a00 6500 0d00 0200000000000000 14000000 000c0100 01000000 61 01000000 62 01000000 63": {
		Template: AuthConnect, CorrelationID: 2, StreamID: 20, Version: ProtocolVersion, Channel: "a", Credentials: "b", ClientInfo: "c"},
	"2400 4000 6500 0d00" + ids + "0300000000000000 04000000 00000000 01000000 01000000 61": {
		Template: ExtendRecording2, ControlSessionID: 1, CorrelationID: 2, RecordingID: 3, StreamID: 4, AutoStop: true, Channel: "a"},
	"3c00 1200 6500 0d00" + ids + "0300000000000000 0400000000000000 ffffffffffffffff 05000000 06000000 07000000 0800000000000000 01000000 61": {
		Template: BoundedReplay, ControlSessionID: 1, CorrelationID: 2, RecordingID: 3, Position: 4, Length: None,
		LimitCounterID: 5, StreamID: 6, FileIOMaxLength: 7, Token: 8, Channel: "a"},
	"4400 4200 6500 0d00" + ids + `0300000000000000 0400000000000000 0500000000000000 0600000000000000 0700000000000000
	08000000 09000000 0a000000 01000000 61 01000000 62 01000000 63 01000000 64 01000000 65`: {
		Template: Replicate2, ControlSessionID: 1, CorrelationID: 2, RecordingID: 3, DestinationID: 4, Position: 5, ChannelTag: 6,
		SubscriptionTag: 7, StreamID: 8, FileIOMaxLength: 9, SessionID: 10,
		Channel: "a", LiveDestination: "b", ReplicationChannel: "c", Credentials: "d", SourceResponseChannel: "e"},
}

var goldenResponses = map[string]Response{
	"2000 0100 6500 0d00" + ids + "0500000000000000 01000000 000c0100 02000000 6e6f": {
		Template: ControlResponse, ControlSessionID: 1, CorrelationID: 2, Result: 5, Code: CodeError, Version: ProtocolVersion, Text: "no"},
	"5000 1600 6500 0d00" + ids + `0300000000000000 0400000000000000 0500000000000000 0600000000000000 0700000000000000
	08000000 09000000 0a000000 0b000000 0c000000 0d000000 01000000 61 01000000 62 01000000 63`: {
		Template: RecordingDescriptor, ControlSessionID: 1, CorrelationID: 2, RecordingID: 3, StartTime: 4, StopTime: 5, StartPosition: 6,
		StopPosition: 7, InitialTermID: 8, SegmentLength: 9, TermLength: 10, MTU: 11, SessionID: 12, StreamID: 13,
		StrippedChannel: "a", Channel: "b", SourceIdentity: "c"},
	"2c00 1800 6500 0d00" + ids + "0300000000000000 0400000000000000 0500000000000000 06000000": {
		Template: RecordingSignal, ControlSessionID: 1, CorrelationID: 2, RecordingID: 3, SubscriptionID: 4, Position: 5, Signal: 6},
}

func checkGolden[M comparable](t *testing.T, golden map[string]M, encode func(*M, []byte) []byte, decode func([]byte) (M, error)) {
	for text, want := range golden {
		data := unhex(text)
		if got := encode(&want, nil); string(got) != string(data) {
			t.Errorf("%+v encodes as %x, want %x", want, got, data)
		}
		if got, err := decode(append(data, 0, 0, 0)); err != nil || got != want {
			t.Errorf("%x with padding decodes as %+v, %v", data, got, err)
		}
		for n := range data {
			if _, err := decode(data[:n]); !errors.Is(err, ErrTruncated) {
				t.Errorf("%x gives %v", data[:n], err)
			}
		}
	}
}

func TestGoldenBytes(t *testing.T) {
	checkGolden(t, goldenRequests, (*Request).Append, DecodeRequest)
	checkGolden(t, goldenResponses, (*Response).Append, DecodeResponse)
}

func TestBlockLengths(t *testing.T) {
	for want, templates := range map[uint16][]Template{
		8: {3}, 16: {2, 58, 60, 61, 68}, 20: {5}, 24: {4, 7, 10, 12, 14, 15, 19, 51, 52, 54, 56, 65, 67, 104, 105, 107},
		28: {8, 63}, 32: {9, 11, 13, 16, 17, 53, 55, 57}, 36: {50, 64}, 44: {AwaitPosition}, 52: {62}, 56: {6}, 60: {18}, 68: {66},
	} {
		for _, template := range templates {
			if got := binary.LittleEndian.Uint16((&Request{Template: template}).Append(nil)); got != want {
				t.Errorf("request %d has a block of %d, want %d", template, got, want)
			}
		}
	}
	for template, want := range map[Template]uint16{1: 32, 22: 80, 23: 28, 24: 44, 59: 20, 101: 24, 102: 24, 103: 24, 106: 8} {
		if got := binary.LittleEndian.Uint16((&Response{Template: template}).Append(nil)); got != want {
			t.Errorf("response %d has a block of %d, want %d", template, got, want)
		}
	}
}

func TestOtherSchemaVersions(t *testing.T) {
	const fields = ids + "0300000000000000 0400000000000000 0500000000000000 06000000"
	want := Request{Template: Replay, ControlSessionID: 1, CorrelationID: 2, RecordingID: 3, Position: 4, Length: 5,
		StreamID: 6, FileIOMaxLength: None, Token: None, Channel: "a"}
	for _, text := range []string{
		"2c00 0600 6500 0600" + fields + "01000000 61",
		"3c00 0600 6500 6300" + fields + "ffffffff ffffffffffffffff 09090909 01000000 61",
	} {
		if got, err := DecodeRequest(unhex(text)); err != nil || got != want {
			t.Errorf("%s decodes as %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"0000 ff00 6500 0d00", "0000 0100 6600 0d00"} {
		if _, err := DecodeResponse(unhex(text)); !errors.Is(err, ErrUnknown) {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for text := range goldenRequests {
		f.Add(unhex(text))
	}
	for text := range goldenResponses {
		f.Add(unhex(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := DecodeRequest(data); err == nil {
			if again, err := DecodeRequest(r.Append(nil)); err != nil || again != r {
				t.Fatalf("%+v comes back as %+v, %v", r, again, err)
			}
		}
		if r, err := DecodeResponse(data); err == nil {
			if again, err := DecodeResponse(r.Append(nil)); err != nil || again != r {
				t.Fatalf("%+v comes back as %+v, %v", r, again, err)
			}
		}
	})
}
