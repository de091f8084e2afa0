package sender

import (
	"testing"
	"time"

	"github.com/aeron/aeron/internal/wire"
)

// Upstream's Archive needs a pause between the last data of a replay and its end.
func TestEndOfStreamWaitsOnlyForUpstreamPublishers(t *testing.T) {
	for _, foreign := range []bool{false, true} {
		r := newRig(t, Fixed)
		r.log.SetForeignPublisher(foreign)
		r.send(status(0, 1024).Append(nil))
		r.offer(1024, 1024)
		r.Do(Drain{ID: pubID})
		r.run(time.Second)
		r.send(status(1024, 1024).Append(nil)) // lets the last message go

		r.run(95 * time.Millisecond)
		_, last := heard(r.peer)
		expect(t, "ended within a heartbeat interval of the data", last.EndOfStream, !foreign)
		r.run(200 * time.Millisecond)
		_, last = heard(r.peer)
		expect(t, "heartbeat", last, wire.Data{Stream: ours, TermOffset: 2048, EndOfStream: true})
	}
}

// A follower of upstream's Cluster joins the live stream while its catch-up stream is being revoked.
func TestRevocationOfAnUpstreamPublisherWaitsForAHeartbeat(t *testing.T) {
	r := newRig(t, Fixed).connect()
	r.log.SetForeignPublisher(true)
	r.offer(1024)
	r.Do(Revoke{ID: pubID})
	r.run(95 * time.Millisecond)
	_, last := heard(r.peer)
	expect(t, "announced or connected", last.Revoked || r.log.Connected(), false)
	r.run(10 * time.Millisecond)
	_, last = heard(r.peer)
	expect(t, "heartbeat", last, wire.Data{Stream: ours, TermOffset: 1024, EndOfStream: true, Revoked: true})
}

// Upstream's Archive starts a replay before its caller subscribes, and ends a short one once it connects.
func TestSetupsOfAnUpstreamPublisherKeepUpstreamsPace(t *testing.T) {
	r := newRig(t, Fixed)
	r.log.SetForeignPublisher(true)
	r.run(10 * time.Millisecond) // the rig's first setup was timed for a Go publisher
	r.peer.Receive(nil)
	r.run(90 * time.Millisecond)
	expect(t, "early setups", len(r.peer.Receive(nil)), 0)
	r.run(20 * time.Millisecond)
	expect(t, "setups", len(r.peer.Receive(nil)), 1)
}
