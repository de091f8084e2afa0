package receiver

import (
	"net/netip"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/wire"
)

// revokedReplay returns a rig whose stream was revoked on its first path just after a second was added.
func revokedReplay(t *testing.T) (r *rig, second netip.AddrPort) {
	r, second = newRig(t).connect(), netip.AddrPortFrom(here.Addr(), 4001)
	r.Do(AddTransport{Endpoint: endpointID, ID: 2, Socket: r.socket(second)})
	end := dataAt(64)
	end.EndOfStream, end.Revoked = true, true
	r.send(frames(0, 64), end.AppendHeartbeat(nil))
	r.run(time.Second)
	expect(t, "end", r.log.EndOfStream(), logbuf.NoEndOfStream)
	return r, second
}

// A follower of upstream's Cluster moves from a replay to the live stream in this way.
func TestStreamCarriesOnAtANewDestination(t *testing.T) {
	r, second := revokedReplay(t)
	must(r.peer.Send(second, [][]byte{frames(64, 64)}))
	r.Do(RemoveTransport{Endpoint: endpointID, ID: 1})
	r.run(3 * time.Second)
	expect(t, "end", r.log.EndOfStream(), logbuf.NoEndOfStream)
	expect(t, "messages", r.read(), []int64{0, 64})
}

func TestSilentDestinationOnlyDelaysTheEnd(t *testing.T) {
	for name, giveUp := range map[string]func(*rig){
		"timeout": func(r *rig) { r.run(1300 * time.Millisecond) },
		"removal": func(r *rig) { r.Do(RemoveTransport{Endpoint: endpointID, ID: 2}) },
	} {
		r, _ := revokedReplay(t)
		giveUp(r)
		r.run(moment)
		expect(t, "end after "+name, r.log.EndOfStream(), 64)
		expect(t, "revoked after "+name, r.log.Revoked(), true)
	}
}

// Upstream's PersistentSubscription returns to the archive when it loses its image in this way.
func TestHeartbeatJustPastHalfATerm(t *testing.T) {
	for _, c := range []struct {
		name              string
		foreign, repaired bool
		position          int64
	}{
		{"for our subscriber", false, true, termLength - 1024},
		{"for upstream's", true, false, termLength - 1024},
		{"for upstream's, after padding", true, true, termLength},
	} {
		r := newRig(t).connect()
		r.log.SetForeignConsumer(c.foreign)
		for position := int64(0); position < window-2048; position += 1024 {
			r.send(frames(position, 1024))
		}
		r.read()
		r.send(heartbeat(c.position))
		expect(t, "repair "+c.name, heard(r.peer, wire.ParseNAK) != nil, c.repaired)
	}
}
