package service

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
	"github.com/aeron/aeron/internal/counters"
)

// consensus is the service's link to the node's consensus module.
type consensus struct {
	ctx       context.Context
	serviceID int32
	monitor   *monitor
	requests  *aeron.Publication
	commands  *aeron.Subscription
	commit    aeron.CounterView
	nextAck   int64
	buffer    []byte
}

// ack answers the consensus module, which waits for ever for one that is missing, and stops at one too many.
func (c *consensus) ack(position, time, relevantID int64) error {
	c.nextAck++
	return c.send(&codec.ServiceMessage{
		Template: codec.ServiceAck, Position: position, Time: time, ID: c.nextAck - 1, RelevantID: relevantID, ServiceID: c.serviceID})
}

func (c *consensus) send(m *codec.ServiceMessage) error {
	c.buffer = m.Append(c.buffer[:0])
	return c.publish(c.buffer, nil)
}

func (c *consensus) checkLength(msg []byte) error {
	if limit := c.requests.MaxMessageLength() - codec.SessionHeaderLength; len(msg) > limit {
		return fmt.Errorf("%w: a service's message has %d bytes, and the control channel allows %d", aeron.ErrMessageTooLong, len(msg), limit)
	}
	return nil
}

func (c *consensus) sendMessage(term, time int64, msg []byte) error {
	c.buffer = append(c.buffer[:0], make([]byte, codec.SessionHeaderLength)...)
	codec.SessionHeader{TermID: term, SessionID: int64(c.serviceID), Time: time}.Put(c.buffer)
	return c.publish(c.buffer, msg)
}

// publish never gives up while the node runs: each consensus module numbers its service's messages, and the numbers must agree.
func (c *consensus) publish(head, tail []byte) error {
	_, err := c.requests.OfferV(head, tail)
	if aeron.Retryable(err) {
		defer c.monitor.waitFor("the consensus module to read the service's requests")()
		_, err = c.requests.SendV(c.ctx, head, tail)
	}
	return err
}

// recovery is where the consensus module tells its services to start.
type recovery struct {
	term, position, time int64 // term is codec.None if there is no snapshot
	clusterID            int32
	snapshots            []int64           // the id of each service's recording
	counter              aeron.CounterView // freed once every service has started
}

func decodeRecovery(key *[aeron.MaxCounterKeyLength]byte) recovery {
	le := binary.LittleEndian
	r := recovery{
		term: int64(le.Uint64(key[0:])), position: int64(le.Uint64(key[8:])), time: int64(le.Uint64(key[16:])), clusterID: int32(le.Uint32(key[24:]))}
	for i := range min(le.Uint32(key[28:]), maxServices) {
		r.snapshots = append(r.snapshots, int64(le.Uint64(key[32+8*i:])))
	}
	return r
}

// findConsensus looks for a consensus module that waits for its services, and returns its commit position too.
// The two counters must have one owner, because those of a killed module last until the driver notices.
func findConsensus(client *aeron.Client, clusterID int32) (r recovery, commit aeron.CounterView, found bool) {
	for state := range client.Counters(counters.TypeClusterRecovery) {
		key, err := state.Key()
		if r = decodeRecovery(&key); err != nil || r.clusterID != clusterID {
			continue
		}
		r.counter = state
		for commit := range client.Counters(counters.TypeClusterCommitPosition) {
			key, err := commit.Key()
			if err == nil && int32(binary.LittleEndian.Uint32(key[:])) == clusterID && sameOwner(state, commit) {
				return r, commit, true
			}
		}
	}
	return r, commit, false
}

func sameOwner(a, b aeron.CounterView) bool {
	first, errA := a.OwnerID()
	second, errB := b.OwnerID()
	return errA == nil && errB == nil && first == second
}
