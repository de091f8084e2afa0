package codec

import (
	"errors"
	"testing"
)

const (
	oneToThree = oneTwo + "0300000000000000 "
	oneToFour  = oneToThree + "0400000000000000 "
)

var goldenServiceMessages = map[string]ServiceMessage{
	"1800 1400 6f00 1000" + oneToThree: {Template: TimerEvent, TermID: 1, ID: 2, Time: 3},
	"2400 1500 6f00 1000" + oneToFour + "05000000 01000000 61 01000000 62": {
		Template: SessionOpenEvent, TermID: 1, ID: 2, SessionID: 3, Time: 4, StreamID: 5, Channel: "a", Principal: "b"},
	"1c00 1600 6f00 1000" + oneToThree + "02000000": {Template: SessionCloseEvent, TermID: 1, SessionID: 2, Time: 3, Code: 2},
	"2000 1700 6f00 1000" + oneToThree + "02000000 01000000": {
		Template: ClusterActionRequest, TermID: 1, Position: 2, Time: 3, Code: ActionSnapshot, Flags: FlagStandbySnapshot},
	"3000 1800 6f00 1000" + oneToFour + "05000000 06000000 02000000 07000000": {Template: NewLeadershipTermEvent,
		TermID: 1, Position: 2, Time: 3, TermBasePosition: 4, MemberID: 5, LogSessionID: 6, TimeUnit: 2, AppVersion: 7},
	"0800 1e00 6f00 1000 0100000000000000":         {Template: CloseSession, SessionID: 1},
	"1000 1f00 6f00 1000" + oneTwo:                 {Template: ScheduleTimer, ID: 1, Time: 2},
	"0800 2000 6f00 1000 0100000000000000":         {Template: CancelTimer, ID: 1},
	"2400 2100 6f00 1000" + oneToFour + "05000000": {Template: ServiceAck, Position: 1, Time: 2, ID: 3, RelevantID: 4, ServiceID: 5},
	"2800 2800 6f00 1000" + oneTwo + "03000000 04000000 05000000 00000000 02000000 01000000 01000000 61": {
		Template: JoinLog, Position: 1, MaxPosition: 2, MemberID: 3, LogSessionID: 4, StreamID: 5, Code: 2, IsStandby: true, Channel: "a"},
	"0800 2a00 6f00 1000 0100000000000000": {Template: ServiceTerminationPosition, Position: 1, AckRequired: true},
	"0800 6c00 6f00 1000 0100000000000000": {Template: RequestServiceAck, Position: 1},
	"2800 6400 6f00 1000" + oneToThree + "00000000 02000000 01000000 04000000": {
		Template: SnapshotMarker, ID: 1, Position: 2, TermID: 3, Code: MarkEnd, TimeUnit: 1, AppVersion: 4},
	"0c00 6600 6f00 1000 0100000000000000 02000000 01000000 61 01000000 62": {
		Template: ClientSession, SessionID: 1, StreamID: 2, Channel: "a", Principal: "b"},
}

func TestServiceMessageBytes(t *testing.T) {
	for text, want := range goldenServiceMessages {
		data := unhex(text)
		if got := want.Append(nil); string(got) != string(data) {
			t.Errorf("%+v encodes as %x, want %x", want, got, data)
		}
		var got ServiceMessage
		if err := got.Decode(data); err != nil || got != want {
			t.Errorf("%x decodes as %+v, %v", data, got, err)
		}
		for n := range data {
			if err := got.Decode(data[:n]); !errors.Is(err, ErrTruncated) {
				t.Errorf("%x gives %v", data[:n], err)
			}
		}
	}
}

func TestServiceMessagesOfOtherVersions(t *testing.T) {
	for text, want := range map[string]ServiceMessage{
		"2400 2800 6f00 0e00" + oneTwo + "03000000 04000000 05000000 01000000 02000000 01000000 61": {
			Template: JoinLog, Position: 1, MaxPosition: 2, MemberID: 3, LogSessionID: 4, StreamID: 5, IsStartup: true, Code: 2, Channel: "a"},
		"0c00 2a00 6f00 1100 0100000000000000 00000000":          {Template: ServiceTerminationPosition, Position: 1},
		"2000 1700 6f00 0e00" + oneToThree + "02000000 00000080": {Template: ClusterActionRequest, TermID: 1, Position: 2, Time: 3, Code: 2},
	} {
		var got ServiceMessage
		if err := got.Decode(unhex(text)); err != nil || got != want {
			t.Errorf("%s decodes as %+v, %v", text, got, err)
		}
	}
}

func FuzzDecodeServiceMessage(f *testing.F) {
	for text := range goldenServiceMessages {
		f.Add(unhex(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var m, again ServiceMessage
		if m.Decode(data) != nil {
			return
		}
		err := again.Decode(m.Append(nil))
		if again.AckRequired = m.AckRequired; err != nil || again != m { // the version that we write lacks that field
			t.Fatalf("%+v comes back as %+v, %v", m, again, err)
		}
	})
}
