package wire

import (
	"math"
	"testing"
	"time"
)

func TestTallyTravelsInTheDelay(t *testing.T) {
	for _, want := range []Tally{{}, {Bytes: math.MaxUint32, Transit: 3 << 10}, {Bytes: 1, Transit: math.MaxUint32 &^ 1023}} {
		frame, _ := ParseRTT(RTT{Delay: want.Delay(), WantsReply: true}.Append(nil))
		if got, ok := frame.Tally(); !ok || got != want {
			t.Errorf("%+v came back as %+v, %t", want, got, ok)
		}
	}
	for _, delay := range []time.Duration{0, -1, time.Hour} {
		if _, ok := (RTT{Delay: int64(delay)}).Tally(); ok {
			t.Errorf("a delay of %v was taken for a tally", delay)
		}
	}
}
