package command

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

// at builds a payload of n bytes from pairs of an offset and a value, independently of the codec.
func at(n int, pairs ...any) []byte {
	b := make([]byte, n)
	for i := 0; i < len(pairs); i += 2 {
		switch to, v := b[pairs[i].(int):], pairs[i+1]; v := v.(type) {
		case int64:
			le.PutUint64(to, uint64(v))
		case int:
			le.PutUint32(to, uint32(v))
		case string:
			le.PutUint32(to, uint32(copy(to[4:], v)))
		case []byte:
			copy(to, v)
		}
	}
	return b
}

const r, d, s = int64(3), int64(4), 5

var commands = []struct {
	Command
	payload []byte
}{
	{Command{Type: 0x01, StreamID: s, Channel: "abc"}, at(27, 16, s, 20, "abc")},
	{Command{Type: 0x02, RegistrationID: r, Revoke: true}, at(32, 16, r, 24, int64(1))},
	{Command{Type: 0x03, StreamID: s, Channel: "abc"}, at(27, 16, s, 20, "abc")},
	{Command{Type: 0x04, StreamID: s, Channel: "abc"}, at(35, 16, int64(-1), 24, s, 28, "abc")},
	{Command{Type: 0x05, RegistrationID: r}, at(24, 16, r)},
	{Command{Type: 0x06}, at(16)},
	{Command{Type: 0x07, RegistrationID: r, Channel: "abc"}, at(31, 16, r, 24, "abc")},
	{Command{Type: 0x08, RegistrationID: r, Channel: "abc"}, at(31, 16, r, 24, "abc")},
	{Command{Type: 0x09, CounterTypeID: s, Key: []byte("k"), Label: "abc"}, at(35, 16, s, 20, "k", 28, "abc")},
	{Command{Type: 0x0A, RegistrationID: r}, at(24, 16, r)},
	{Command{Type: 0x0B}, at(16)},
	{Command{Type: 0x0C, RegistrationID: r, Channel: "abc"}, at(31, 16, r, 24, "abc")},
	{Command{Type: 0x0D, RegistrationID: r, Channel: "abc"}, at(31, 16, r, 24, "abc")},
	{Command{Type: 0x0E, Token: []byte("abc")}, at(23, 16, "abc")},
	{Command{Type: 0x0F, RegistrationID: r, CounterTypeID: s, Key: []byte("fives"), Label: "abc"}, at(47, 16, r, 24, s, 28, "fives", 40, "abc")},
	{Command{Type: 0x10, RegistrationID: r, Position: d, Reason: "x"}, at(40, 16, r, 24, d, 32, "x")},
	{Command{Type: 0x11, RegistrationID: r, DestinationID: d}, at(32, 16, r, 24, d)},
	{Command{Type: 0x12, StreamID: s}, at(20, 16, s)},
}

var events = []struct {
	Event
	payload []byte
}{
	{Event{Type: 0x0F01, CorrelationID: r, Code: 11, Message: "abc"}, at(19, 0, r, 8, 11, 12, "abc")},
	{
		Event{Type: 0x0F02, RegistrationID: r, SessionID: 6, StreamID: s, SubscriptionID: d, CounterID: 7, LogPath: "/path", Source: "abc"},
		at(47, 0, r, 8, 6, 12, s, 16, d, 24, 7, 28, "/path", 40, "abc"),
	},
	{
		Event{Type: 0x0F03, CorrelationID: d, RegistrationID: r, SessionID: 6, StreamID: s, CounterID: 7, StatusCounterID: -1, LogPath: "abc"},
		at(39, 0, d, 8, r, 16, 6, 20, s, 24, 7, 28, -1, 32, "abc"),
	},
	{Event{Type: 0x0F04, CorrelationID: r}, at(8, 0, r)},
	{Event{Type: 0x0F05, RegistrationID: r, SubscriptionID: d, StreamID: s, Channel: "abc"}, at(27, 0, r, 8, d, 16, s, 20, "abc")},
	{Event{Type: 0x0F06, CorrelationID: r, RegistrationID: r}, at(36, 0, r, 8, r)},
	{Event{Type: 0x0F07, CorrelationID: r, StatusCounterID: 7}, at(12, 0, r, 8, 7)},
	{Event{Type: 0x0F08, CorrelationID: r, CounterID: 7}, at(12, 0, r, 8, 7)},
	{Event{Type: 0x0F09, RegistrationID: r, CounterID: 7}, at(12, 0, r, 8, 7)},
	{Event{Type: 0x0F0A, ClientID: r}, at(8, 0, r)},
	{Event{Type: 0x0F0B, CorrelationID: r, CounterID: 7}, at(12, 0, r, 8, 7)},
	{
		Event{
			Type: 0x0F0C, RegistrationID: r, DestinationID: d, SessionID: 6, StreamID: s, ReceiverID: 8, GroupTag: -1,
			Address: netip.MustParseAddrPort("127.0.0.1:40000"), Code: 13, Message: "x",
		},
		at(72, 0, r, 8, d, 16, 6, 20, s, 24, int64(8), 32, int64(-1), 40, []byte{1, 0, 0x40, 0x9c, 127, 0, 0, 1}, 60, 13, 64, "x"),
	},
	{Event{Type: 0x0F0C, Address: netip.MustParseAddrPort("[::1]:1")}, at(72, 40, []byte{2, 0, 1}, 59, []byte{1})},
	{Event{Type: 0x0F0D, CorrelationID: r, SessionID: 6}, at(12, 0, r, 8, 6)},
}

func TestCommands(t *testing.T) {
	for _, c := range commands {
		c.ClientID, c.CorrelationID = 1, 2
		want := append(at(16, 0, int64(1), 8, int64(2)), c.payload[16:]...)
		if got := c.Append([]byte{0xff})[1:]; !bytes.Equal(got, want) {
			t.Errorf("%#x encodes as % x, want % x", c.Type, got, want)
		}
		if got, err := Decode(int32(c.Type), append(want, make([]byte, 12)...)); err != nil || !reflect.DeepEqual(got, c.Command) {
			t.Errorf("%#x decodes as %+v, %v", c.Type, got, err)
		}
		if _, err := Decode(int32(c.Type), want[:len(want)-9]); CodeOf(err) != CodeMalformedCommand {
			t.Errorf("%#x cut short: %v", c.Type, err)
		}
	}
}

func TestEvents(t *testing.T) {
	for _, e := range events {
		if got := e.Append(nil); !bytes.Equal(got, e.payload) {
			t.Errorf("%#x encodes as % x, want % x", e.Type, got, e.payload)
		}
		if got, err := DecodeEvent(int32(e.Type), e.payload); err != nil || got != e.Event {
			t.Errorf("%#x decodes as %+v, %v", e.Type, got, err)
		}
		if _, err := DecodeEvent(int32(e.Type), e.payload[:len(e.payload)-5]); !errors.Is(err, ErrMalformed) {
			t.Errorf("%#x cut short: %v", e.Type, err)
		}
	}
}

func TestOlderAndNewerClients(t *testing.T) {
	if c, err := Decode(0x02, at(24, 16, r)); err != nil || c.RegistrationID != r || c.Revoke {
		t.Errorf("a removal without flags: %+v, %v", c, err)
	}
	if c, err := Decode(0x10, at(32, 16, r, 24, d)); err != nil || c.Type != RemoveDestinationByID || c.DestinationID != d {
		t.Errorf("type 0x10 as 1.46 sends it: %+v, %v", c, err)
	}
	if c, err := Decode(0x99, at(16, 8, r)); CodeOf(err) != CodeUnknownCommand || c.CorrelationID != r {
		t.Errorf("an unknown command: %+v, %v", c, err)
	}
}

func TestLongTextIsCutToFitOldClients(t *testing.T) {
	long := "a" + strings.Repeat("é", 5000)
	for _, e := range []Event{{Type: OnError, Message: long}, {Type: OnUnavailableImage, Channel: long}, {Type: OnPublicationError, Message: long}} {
		payload := e.Append(nil)
		got, err := DecodeEvent(int32(e.Type), payload)
		if text := got.Message + got.Channel; err != nil || len(payload) > 4096 || len(text) < 1000 || !utf8.ValidString(text) {
			t.Errorf("%#x: %d bytes, %v", e.Type, len(payload), err)
		}
	}
}

func TestValidate(t *testing.T) {
	text := func(n int) string { return strings.Repeat("x", n) }
	if err := (&Command{Channel: text(4095), Reason: text(1023), Key: make([]byte, 112), Label: text(380)}).Validate(); err != nil {
		t.Error(err)
	}
	for _, c := range []Command{{Channel: text(4096)}, {Reason: text(1024)}, {Key: make([]byte, 113)}, {Label: text(381)}} {
		if c.Validate() == nil {
			t.Errorf("accepted %.60v", c)
		}
	}
}

func TestCodeOf(t *testing.T) {
	cause := errors.New("cause")
	err := fmt.Errorf("outer: %w", Errorf(CodeStorageSpace, "inner: %w", cause))
	if CodeOf(err) != CodeStorageSpace || !errors.Is(err, cause) || CodeOf(cause) != CodeGeneric {
		t.Errorf("%v has code %v", err, CodeOf(err))
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range commands {
		f.Add(int32(c.Type), c.payload)
	}
	f.Fuzz(func(t *testing.T, typeID int32, payload []byte) {
		c, err := Decode(typeID, payload)
		if err != nil {
			return
		}
		if again, err := Decode(int32(c.Type), c.Append(nil)); err != nil || !reflect.DeepEqual(again, c) {
			t.Fatalf("%+v came back as %+v, %v", c, again, err)
		}
	})
}

func FuzzDecodeEvent(f *testing.F) {
	for _, e := range events {
		f.Add(int32(e.Type), e.payload)
	}
	f.Fuzz(func(t *testing.T, typeID int32, payload []byte) {
		e, err := DecodeEvent(typeID, payload)
		if err != nil {
			return
		}
		if _, err := DecodeEvent(typeID, e.Append(nil)); err != nil {
			t.Fatalf("%+v does not encode: %v", e, err)
		}
	})
}
