package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/settings"
)

// FuzzCommand sends a driver that has some of everything one arbitrary record,
// and checks that it still serves, and frees what the record made.
func FuzzCommand(f *testing.F) {
	for kind := command.AddPublication; kind <= command.NextSessionID+1; kind++ {
		for _, channel := range []string{"aeron:ipc?sparse=true", unicast + "|tags=1,2"} {
			c := command.Command{Type: kind, ClientID: 1, CorrelationID: 99, RegistrationID: 3, StreamID: 1, Channel: channel}
			payload := c.Append(nil)
			f.Add(uint8(kind), payload)
			f.Add(uint8(kind), payload[:len(payload)-1])
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, payload []byte) {
		text := string(payload)
		if kind == 0 || len(payload) > 8<<10 || strings.Contains(text, "linger") || strings.Count(text, "term-length") > strings.Count(text, "term-length=64k") {
			t.Skip("it is no record, or asks for much time or memory")
		}
		r := newRig(t, settings.Config{ClientLivenessTimeout: time.Second, PublicationLinger: tick})
		for _, c := range []command.Command{pub("aeron:ipc", 1), pub(manual, 1), sub(manual, 1), sub("aeron:ipc", 1)} {
			r.do(c)
		}
		r.check(r.file.ToDriver.Write(int32(kind), payload))
		r.do(command.Command{Type: command.NextSessionID})
		r.checkFreed()
	})
}

// TestRandomCommands interleaves valid and invalid commands of several clients
// with remote sessions and the passing of time.
func TestRandomCommands(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { playCommands(t, seed) })
	}
}

// FuzzCommandSequences is TestRandomCommands from any seed.
func FuzzCommandSequences(f *testing.F) {
	f.Add(uint64(1 << 32))
	f.Fuzz(playCommands)
}

func playCommands(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	r := newRig(t, settings.Config{
		ClientLivenessTimeout: time.Second, ImageLivenessTimeout: time.Second, PublicationLinger: 2 * tick,
		ReceiverPorts: settings.PortRange{Low: 5000, High: 5002}, Sparse: seed%2 == 0,
	})
	clients := []int64{r.client, r.newClient(), r.newClient()}
	added := []command.Command{{}}
	kinds := []command.Type{
		command.AddPublication, command.AddPublication, command.AddExclusivePublication, command.AddSubscription, command.AddSubscription,
		command.RemovePublication, command.RemoveSubscription, command.AddDestination, command.RemoveDestination, command.RemoveDestinationByID,
		command.AddRcvDestination, command.RemoveRcvDestination, command.RejectImage, command.AddCounter, command.RemoveCounter,
	}
	for range 300 {
		earlier := added[max(0, len(added)-1-random.IntN(12))]
		c := command.Command{
			Type: kinds[random.IntN(len(kinds))], ClientID: clients[random.IntN(len(clients))], StreamID: random.Int32N(2),
			RegistrationID: earlier.CorrelationID, DestinationID: earlier.CorrelationID + 1, Revoke: random.IntN(4) == 0,
			Channel: pick("", "", "", "aeron-spy:") + pick("aeron:ipc?alias=a", "aeron:ipc?control-mode=response", unicast, unicast, manual, manual,
				"aeron:udp?endpoint=127.0.0.1:0", "aeron:udp?alias=a", "aeron:udp?control=localhost:5001|control-mode="+pick("dynamic", "response")) +
				pick("", "", "", "|tags=1,2", "|session-id=1", "|session-id=tag:2", "|tether=false|rejoin=false", "|ssc=true",
					fmt.Sprint("|response-correlation-id=", earlier.CorrelationID), "|response-correlation-id=prototype"),
		}
		switch c.Type {
		case command.RemovePublication, command.RemoveSubscription, command.RemoveCounter:
			c.ClientID = earlier.ClientID
		case command.AddPublication, command.AddExclusivePublication, command.AddSubscription, command.AddCounter:
			c.CorrelationID = r.file.ToDriver.NextCorrelationID()
			added = append(added, c)
		}
		r.post(c)
		switch n := random.IntN(60); {
		case n == 0:
			r.post(command.Command{Type: command.ClientClose, ClientID: c.ClientID})
		case n < 5:
			r.pass(time.Duration(random.Int64N(int64(5 * tick))))
		case n < 12 && r.network.bound[5000] != nil && r.network.bound[5000].poller != nil:
			r.hearSetup(c.StreamID, random.Int32N(3), logbuf.MinTermLength)
		case n < 40:
			_, err := r.engine.DoWork()
			r.check(err)
		}
	}
	r.checkFreed()
}
