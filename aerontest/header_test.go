package aerontest_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
)

func ExampleHeader() {
	handler := aeron.NewFragmentAssembler(func(data []byte, h *aeron.Header) {
		fmt.Printf("%s from session %d\n", data, h.SessionID())
	}).OnFragment

	handler([]byte("whole"), new(aeron.Header))
	handler([]byte("frag"), aerontest.Header(aerontest.HeaderFields{SessionID: 7, NotLast: true}))
	handler([]byte("ment"), aerontest.Header(aerontest.HeaderFields{SessionID: 7, NotFirst: true, NotLast: true}))
	handler([]byte("ed"), aerontest.Header(aerontest.HeaderFields{SessionID: 7, NotFirst: true}))
	handler([]byte("no start"), aerontest.Header(aerontest.HeaderFields{SessionID: 7, NotFirst: true}))
	// Output:
	// whole from session 0
	// fragmented from session 7
}

func TestHeaderReportsItsFields(t *testing.T) {
	read := func(h *aeron.Header) aerontest.HeaderFields {
		return aerontest.HeaderFields{
			SessionID: h.SessionID(), StreamID: h.StreamID(), Position: h.Position(), ReservedValue: h.ReservedValue(),
			TermID: h.TermID(), TermOffset: h.TermOffset(), InitialTermID: h.InitialTermID(),
			PayloadLength: h.FrameLength() - aeron.HeaderLength,
			NotFirst:      h.Flags()&aeron.FlagBegin == 0, NotLast: h.Flags()&aeron.FlagEnd == 0,
		}
	}
	want := aerontest.HeaderFields{
		SessionID: -1, StreamID: -2, Position: 3 << 40, ReservedValue: -4, TermID: -5, TermOffset: 64, InitialTermID: -7,
		PayloadLength: 8, NotFirst: true,
	}
	if got := read(aerontest.Header(want)); got != want {
		t.Errorf("got %+v", got)
	}
	if got := read(new(aeron.Header)); got != (aerontest.HeaderFields{}) {
		t.Errorf("the zero Header gave %+v", got)
	}
	if n := reflect.TypeFor[aeron.Header]().NumField(); n != 1 {
		t.Errorf("Header has %d fields, but it is a view of a frame and can have no other", n)
	}
}
