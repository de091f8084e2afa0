package sim

import (
	"testing"
	"time"
)

// The receiver's window leaves the stream idle for most of the new round trip, so each probe seems lost.
func TestWindowWidensAfterTheRouteBecomesLong(t *testing.T) {
	s := newDefaultCase(t, unicast, 2, "|term-length=4m", plainChannel)
	send := func(messages int) time.Duration {
		s.publisher.quota = messages
		return s.catchUp()
	}
	s.network.Delay = 500 * time.Microsecond
	send(10_000)
	s.network.Delay = 25 * time.Millisecond
	for until := s.now().Add(25 * time.Second); send(5000) > 500*time.Millisecond; {
		if s.now() > until {
			t.Fatal("the stream is still held to the window of a short path")
		}
	}
}
