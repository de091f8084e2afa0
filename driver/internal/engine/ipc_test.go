package engine

import (
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/settings"
)

const window = logbuf.MinTermLength / 2

// subscribe adds a subscription that gets one image, and returns its position.
func (r *rig) subscribe(channel string, streamID int32) (command.Event, counters.Counter) {
	r.Helper()
	r.take()
	s := r.do(sub(channel, streamID))
	images := r.images(command.OnAvailableImage)
	equal(r, "the number of images", len(images), 1)
	return s, r.counter(images[0].CounterID)
}

func TestLimitFollowsTheSlowestSubscriber(t *testing.T) {
	r := newRig(t, settings.Config{})
	p := r.do(pub("aeron:ipc", 1))
	log, limit := r.open(p.LogPath), r.counter(p.CounterID)
	equal(t, "the reason", log.Reason(), logbuf.ReasonNoSubscriber)
	slowSub, slow := r.subscribe("aeron:ipc", 1)
	fastSub, fast := r.subscribe("aeron:ipc", 1)
	equal(t, "the limit", limit.Get(), window)

	reserve(log, 24<<10)
	slow.Set(8 << 10)
	fast.Set(16 << 10)
	r.pass(time.Millisecond)
	equal(t, "the limit", limit.Get(), 8<<10+window)
	lateSub, late := r.subscribe("aeron:ipc", 1)
	equal(t, "the join position", late.Get(), 8<<10)

	for _, s := range []command.Event{slowSub, fastSub, lateSub} {
		equal(t, "connected", log.Connected(), true)
		r.do(on(s, command.RemoveSubscription, ""))
	}
	equal(t, "connected", log.Connected(), false)
	equal(t, "the limit", limit.Get(), 16<<10)
	_, next := r.subscribe("aeron:ipc", 1)
	equal(t, "the join position", next.Get(), 16<<10)
}

func TestStreamDrainsBeforeItEnds(t *testing.T) {
	r := newRig(t, settings.Config{})
	p, second := r.do(pub("aeron:ipc", 1)), r.do(pub("aeron:ipc", 1))
	equal(t, "the shared log", second.RegistrationID, p.CorrelationID)
	log := r.open(p.LogPath)
	_, position := r.subscribe("aeron:ipc", 1)
	reserve(log, 64)
	r.do(on(p, command.RemovePublication, ""))
	equal(t, "the end of the stream", log.EndOfStream(), logbuf.NoEndOfStream)
	r.do(on(second, command.RemovePublication, ""))
	equal(t, "the end of the stream", log.EndOfStream(), 64)
	equal(t, "the limit", r.counter(p.CounterID).Get(), 64)

	r.take()
	r.pass(time.Minute)
	r.expect()
	equal(t, "the repairs of the abandoned claim", r.system(counters.UnblockedPublications), 1)
	position.Set(64)
	r.pass(tick)
	r.expect(command.OnUnavailableImage)
	r.pass(tick)
	if _, err := os.Stat(p.LogPath); !os.IsNotExist(err) {
		t.Fatalf("the log is still there: %v", err)
	}
}

func TestRevokeDoesNotDrain(t *testing.T) {
	r := newRig(t, settings.Config{})
	p, other := r.do(pub("aeron:ipc", 1)), r.do(pub("aeron:ipc", 1))
	log := r.open(p.LogPath)
	r.subscribe("aeron:ipc", 1)
	reserve(log, 64)
	r.do(command.Command{Type: command.RemovePublication, RegistrationID: p.CorrelationID, Revoke: true})
	r.expect(command.OnOperationSuccess, command.OnUnavailableImage)
	equal(t, "revoked", log.Revoked() && !log.Connected(), true)
	equal(t, "the count", r.system(counters.PublicationsRevoked), 1)
	r.pass(time.Second)
	equal(t, "the limit of the publisher that stays", r.file.Counters.State(other.CounterID), counters.Allocated)
	r.checkFreed()
}

func TestOpenClaimIsPaddedAfterTheTimeout(t *testing.T) {
	r := newRig(t, settings.Config{})
	for stream, add := range []command.Command{pub("aeron:ipc", 0), exclusive("aeron:ipc", 1)} {
		log := r.open(r.do(add).LogPath)
		r.subscribe("aeron:ipc", int32(stream))
		reserve(log, 64)
		log.Term(0).StoreInt32(0, -64)
		r.pass(14 * time.Second)
		equal(t, "the frame length", log.Term(0).LoadInt32(0), -64)
		r.pass(2 * time.Second)
		equal(t, "padded", log.Term(0).LoadInt32(0) == 64, add.Type == command.AddPublication)
	}
}

func TestUntetheredSubscriberLagsRestsAndRejoins(t *testing.T) {
	r := newRig(t, settings.Config{})
	p := r.do(pub("aeron:ipc", 1))
	reserve(r.open(p.LogPath), window)
	limit := r.counter(p.CounterID)
	_, fast := r.subscribe("aeron:ipc?tether=false", 1)
	_, slow := r.subscribe("aeron:ipc?tether=false", 1)
	_, once := r.subscribe("aeron:ipc?tether=false|rejoin=false", 1)
	fast.Set(window)
	r.pass(4 * time.Second)
	r.expect()
	r.pass(time.Second)
	r.expect(command.OnUnavailableImage, command.OnUnavailableImage)
	equal(t, "the limit while they linger", limit.Get(), window)
	r.pass(5 * time.Second)
	equal(t, "the limit while they rest", limit.Get(), 2*window)
	equal(t, "the counter that will not rejoin", r.file.Counters.State(once.ID()), counters.Reclaimed)
	r.pass(10 * time.Second)
	equal(t, "the counter", r.expect(command.OnAvailableImage)[0].CounterID, slow.ID())
	equal(t, "the join position", slow.Get(), window)
}

func TestRejectionCoolsDown(t *testing.T) {
	r := newRig(t, settings.Config{})
	p := r.do(pub("aeron:ipc", 1))
	log := r.open(p.LogPath)
	r.subscribe("aeron:ipc", 1)
	r.do(command.Command{Type: command.RejectImage, RegistrationID: p.CorrelationID, Reason: "bad schema"})
	equal(t, "the reason", r.expect(command.OnPublicationError, command.OnUnavailableImage, command.OnOperationSuccess)[0].Message, "bad schema")
	r.do(sub("aeron:ipc", 1))
	r.pass(9 * time.Second)
	r.expect(command.OnSubscriptionReady)
	equal(t, "the log's reason", log.Reason(), logbuf.ReasonRejected)
	r.pass(time.Second)
	r.expect(command.OnAvailableImage, command.OnAvailableImage)
	equal(t, "connected", log.Connected(), true)
	r.refuses(command.Command{Type: command.RejectImage, RegistrationID: 999}, command.CodeGeneric, "999")
}

func TestSharingAndSessions(t *testing.T) {
	r := newRig(t, settings.Config{})
	const position = "|init-term-id=5|term-id=7|term-offset=64"
	p := r.do(pub("aeron:ipc?session-id=9|mtu=4096"+position, 1))
	equal(t, "the limit", r.counter(p.CounterID).Get(), 2*logbuf.MinTermLength+64)
	equal(t, "the shared log", r.do(pub("aeron:ipc?mtu=4096"+position, 1)).RegistrationID, p.CorrelationID)
	for key, param := range map[string]string{
		"session-id": "session-id=8", "mtu": "mtu=1024", "term-length": "term-length=128k",
		"term-offset": "init-term-id=5|term-id=7|term-offset=32", "term-id": "init-term-id=5|term-id=6|term-offset=64",
	} {
		r.refuses(pub("aeron:ipc?"+param, 1), command.CodeGeneric, "different '"+key+"'")
	}
	r.refuses(exclusive("aeron:ipc?session-id=9", 1), command.CodeInvalidChannel, "clashing sessionId=9")
	r.refuses(exclusive("aeron:ipc?session-id=tag:4", 1), command.CodeGeneric, "tag:4")

	next := r.do(command.Command{Type: command.NextSessionID, StreamID: 2}).SessionID
	r.do(exclusive(fmt.Sprint("aeron:ipc?session-id=", next+1), 2))
	equal(t, "the next free session", r.do(exclusive("aeron:ipc", 2)).SessionID, next+2)
	r.subscribe(fmt.Sprint("aeron:ipc?session-id=", next+2), 2)
}

func TestResponseSubscriptionTakesOnlyItsAnswers(t *testing.T) {
	r := newRig(t, settings.Config{})
	responses := r.do(sub("aeron:ipc?control-mode=response", 2))
	r.do(sub("aeron:ipc?control-mode=response", 2))
	request := r.do(pub(fmt.Sprint("aeron:ipc?response-correlation-id=", responses.CorrelationID), 1))
	r.do(pub("aeron:ipc", 2))
	equal(t, "images before the answer", len(r.images(command.OnAvailableImage)), 0)
	for range 2 { // the second is from a responder that has restarted
		answer := r.do(pub(fmt.Sprint("aeron:ipc?control-mode=response|response-correlation-id=", request.RegistrationID), 2))
		image := r.expect(command.OnPublicationReady, command.OnAvailableImage)[1]
		equal(t, "the subscription", image.SubscriptionID, responses.CorrelationID)
		r.do(on(answer, command.RemovePublication, ""))
		r.pass(time.Second)
		r.take()
	}
}

func TestSparseLogGrowsAheadOfItsPublisher(t *testing.T) {
	const term = 4 << 20
	r := newRig(t, settings.Config{Sparse: true})
	equal(t, "the ceiling of a small log", r.open(r.do(pub("aeron:ipc", 2)).LogPath).Ceiling(), math.MaxInt64)
	p := r.do(exclusive("aeron:ipc?term-length=4m", 1))
	log, limit := r.open(p.LogPath), r.counter(p.CounterID)
	_, position := r.subscribe("aeron:ipc", 1)
	if first := limit.Get(); first <= 0 || first >= term/2 || first != log.Ceiling() {
		t.Fatalf("the first limit is %d under a ceiling of %d", first, log.Ceiling())
	}
	for position.Get() < term {
		next := min(limit.Get(), term)
		if next == position.Get() {
			t.Fatalf("the publisher is stuck at %d", next)
		}
		reserve(log, next-position.Get())
		position.Set(next)
		r.pass(time.Millisecond)
	}
	equal(t, "the limit", limit.Get(), term+term/2)
	if log.Ceiling() < 2*term {
		t.Fatalf("the ceiling has risen only to %d", log.Ceiling())
	}
}
