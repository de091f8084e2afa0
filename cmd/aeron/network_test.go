package main

import (
	"testing"
	"time"

	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/monitor"
)

// diagnoses waits until doctor says every part, and checks its exit code.
func (s site) diagnoses(code int, parts ...string) {
	s.Helper()
	if o := s.shows(nil, "doctor", parts...); o.code != code {
		s.Errorf("want exit %d, got %v", code, &o)
	}
}

func TestBothHostsShowMismatchedStreamIDs(t *testing.T) {
	t.Parallel()
	cfg := driver.Config{TimerInterval: 50 * time.Millisecond}
	here, _ := launchSite(t, cfg)
	there, _ := launchSite(t, cfg)
	_, address := there.listen("reader", 8)
	there.diagnoses(0, "reader (pid", "has no image of stream 8")

	pub := here.publish("writer", "aeron:udp?endpoint="+address, 7)
	here.diagnoses(1, "stream 7", "has no subscriber to this stream id")
	there.diagnoses(1, "has no image of stream 8", "offers stream 7")
	there.shows(nil, "streams --sample=0", "no image: reader", "subscribes to stream 8", "no subscriber: 127.0.0.1:", "offers stream 7")

	pub.Close()
	here.publish("writer", "aeron:udp?endpoint="+address, 8)
	there.until("nothing is listed", func() bool {
		o := there.run("streams", "--sample=0")
		return containsAll(o.stdout, "receiving") && !containsAll(o.stdout, "no image") && !containsAll(o.stdout, "no subscriber")
	})
}

func TestSubscribersHostNamesWhoHoldsARemotePublisherBack(t *testing.T) {
	t.Parallel()
	here, _ := launchSite(t, driver.Config{})
	there, _ := launchSite(t, driver.Config{})
	_, address := there.listen("sleeper", 1)
	pub := here.publish("writer", "aeron:udp?endpoint="+address, 1)
	there.shows(func() { fill(pub) }, "streams --sample=0", "held back by sleeper")
	there.diagnoses(0, "is held back by sleeper")
	var view topView
	view.update(monitor.New(there.dir).Snapshot())
	if summary := view.summary(); !containsAll(summary, "1 held back") {
		t.Errorf("top says %q", summary)
	}
}

func TestDoctorNamesWhatTheNetworkDoes(t *testing.T) {
	t.Parallel()
	host := testenv.Isolate(t)
	if host == nil {
		return
	}
	here, _ := launchSite(t, driver.Config{})
	there, _ := launchSite(t, driver.Config{})
	var send []func()
	for _, port := range []string{"4000", "4001", "4002"} {
		channel := "aeron:udp?endpoint=127.0.0.1:" + port
		there.subscribe("reader", channel, 1)
		pub := here.publish("writer", channel, 1)
		here.check(pub.WaitConnected(t.Context()))
		send = append(send, func() { fill(pub) })
	}
	here.check(host.Filter("udp dport 4000 drop", "udp sport 4001 drop", "udp dport 4002 udp length > 300 drop"))
	for _, f := range send {
		f()
	}
	here.publish("writer", "aeron:udp?endpoint=192.0.2.1:4000", 1) // there is no route
	there.diagnoses(1, "packets from the sender do not reach this host", "replies from this host do not reach the sender", "MTU of 1408 bytes")
	here.diagnoses(1, "packets from this host do not reach the receiver", "their replies do not reach this host", "MTU of 1408 bytes", "network is unreachable")
}
