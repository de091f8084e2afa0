package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/settings"
)

func TestEventsComeInUpstreamsOrder(t *testing.T) {
	r := newRig(t, settings.Config{})
	p := r.do(pub("aeron:ipc", 1))
	equal(t, "the heartbeat's id", r.expect(command.OnCounterReady, command.OnPublicationReady)[0].CorrelationID, r.client)
	s := r.do(sub("aeron:ipc", 1))
	image := r.expect(command.OnSubscriptionReady, command.OnAvailableImage)[1]
	equal(t, "the image's id", image.RegistrationID, p.CorrelationID)
	equal(t, "its counter's reference", r.counter(image.CounterID).ReferenceID(), p.CorrelationID)
	r.do(exclusive("aeron:ipc", 1))
	r.expect(command.OnExclusivePublicationReady, command.OnAvailableImage)
	r.do(on(s, command.RemoveSubscription, ""))
	r.expect(command.OnOperationSuccess)
	c := r.do(command.Command{Type: command.AddCounter, CounterTypeID: 1001})
	r.do(on(c, command.RemoveCounter, ""))
	r.expect(command.OnCounterReady, command.OnOperationSuccess, command.OnUnavailableCounter)

	r.post(command.Command{Type: command.ClientClose})
	r.expect(command.OnUnavailableCounter)
	equal(t, "what a closed client leaves", strings.Join(r.leftovers(), ", "), "")
	equal(t, "the count of timeouts", r.system(counters.ClientTimeouts), 0)
}

func TestOnlySilenceEvictsAClient(t *testing.T) {
	r := newRig(t, settings.Config{})
	silent := r.newClient()
	r.do(sub("aeron:ipc", 1))
	r.do(command.Command{Type: command.AddCounter, ClientID: silent, CounterTypeID: 1001})
	r.take()

	for _, step := range []time.Duration{2 * time.Minute, -4 * time.Minute} {
		r.clock.StepWall(step)
		r.pass(11 * time.Second)
	}
	r.clock.Advance(15 * time.Second) // the whole machine stands still
	r.expect()

	delete(r.beating, silent)
	r.pass(8 * time.Second)
	r.post(command.Command{Type: command.ClientKeepalive, ClientID: silent})
	r.pass(9 * time.Second)
	r.expect()
	r.pass(2 * time.Second)
	events := r.expect(command.OnClientTimeout, command.OnUnavailableCounter, command.OnUnavailableCounter)
	equal(t, "the evicted client", events[0].ClientID, silent)
	equal(t, "the count of timeouts", r.system(counters.ClientTimeouts), 1)
}

func TestStaticCountersOutliveTheirClient(t *testing.T) {
	r := newRig(t, settings.Config{})
	add := command.Command{Type: command.AddStaticCounter, CounterTypeID: 1001, RegistrationID: 77, Label: "first"}
	id := r.do(add).CounterID
	r.post(command.Command{Type: command.ClientClose})
	r.client, add.Label = r.newClient(), "second"
	equal(t, "the counter", r.do(add).CounterID, id)
	equal(t, "its label", r.file.Counters.Label(id), "first")

	add.RegistrationID = r.do(command.Command{Type: command.AddCounter, CounterTypeID: 1001}).CorrelationID
	r.refuses(add, command.CodeGeneric, "a non-static counter exists")
	add.CounterTypeID, add.RegistrationID = counters.TypeClientHeartbeat, r.client
	r.refuses(add, command.CodeGeneric, "a non-static counter exists")
	if text := r.errorLog()[0].Text; !strings.HasPrefix(text, "(-11) generic error, see message") {
		t.Errorf("the error log has %q", text)
	}
}

func TestRemovalNeedsTheOwnerAndTheKind(t *testing.T) {
	r := newRig(t, settings.Config{})
	p := r.do(pub("aeron:ipc", 1))
	r.refuses(on(p, command.RemoveSubscription, ""), command.CodeUnknownSubscription, "registration_id=")
	r.refuses(on(p, command.RemoveCounter, ""), command.CodeUnknownCounter, "registration_id=")
	stranger := on(p, command.RemovePublication, "")
	stranger.ClientID = r.newClient()
	r.refuses(stranger, command.CodeUnknownPublication, "registration_id=")
	again := sub("aeron:ipc", 1)
	again.CorrelationID = p.CorrelationID
	r.refuses(again, command.CodeGeneric, "in use")
	r.do(on(p, command.RemovePublication, ""))
}

func TestDependentCommandsKeepTheirOrder(t *testing.T) {
	r := newRig(t, settings.Config{})
	first := r.post(pub("aeron:udp?control-mode=manual|control=localhost:5000|tags=1,2", 1))
	ids := []int64{
		first,
		r.post(pub("aeron:udp?tags=1", 2)),
		r.post(pub("aeron:udp?endpoint=localhost:5001|session-id=tag:2", 1)),
		r.post(command.Command{Type: command.AddDestination, RegistrationID: first, Channel: "aeron:udp?endpoint=localhost:5002"}),
		r.post(command.Command{Type: command.RemovePublication, RegistrationID: r.post(pub("aeron:ipc", 1))}),
	}
	for _, id := range ids {
		equal(t, "the error", r.reply(id).Message, "")
	}
	equal(t, "the tagged endpoint", r.reply(ids[1]).StatusCounterID, r.reply(first).StatusCounterID)
	equal(t, "the inherited session", r.reply(ids[2]).SessionID, r.reply(first).SessionID)
	r.checkFreed()
}

func TestClientThatClosesLeavesNoUnfinishedAdd(t *testing.T) {
	for steps := range 6 {
		r := newRig(t, settings.Config{PublicationLinger: settings.Zero})
		r.post(command.Command{Type: command.RemovePublication, RegistrationID: r.post(pub("aeron:ipc", 1))})
		r.post(pub("aeron:ipc", 1))
		r.post(pub("aeron:udp?endpoint=localhost:5000", 1))
		r.post(sub("aeron:udp?endpoint=localhost:5001", 1))
		for range steps {
			_, err := r.engine.DoWork()
			r.check(err)
		}
		r.post(command.Command{Type: command.ClientClose})
		r.pass(time.Second)
		equal(t, "what is left", strings.Join(r.leftovers(), ", "), "")
		equal(t, "the count of errors", r.system(counters.Errors), 0)
	}
}

func TestBurstOfEventsLapsNobody(t *testing.T) {
	const each = 120 // 14,400 images, whose events overfill the broadcast buffer
	r := newRig(t, settings.Config{})
	clear(r.beating) // the scan for a heartbeat is slow among so many counters
	for range each {
		r.do(exclusive("aeron:ipc", 1))
	}
	r.take()
	for range each {
		r.post(sub("aeron:ipc", 1))
	}
	r.settle()
	if len(r.events) >= each*each {
		t.Fatalf("all %d events came at once", len(r.events))
	}
	r.pass(2 * time.Second)
	equal(t, "the number of images", len(r.images(command.OnAvailableImage)), each*each)
}

func TestRunningOutOfCountersIsAnError(t *testing.T) {
	r := newRig(t, settings.Config{CountersBufferLength: 1 << 20})
	add := command.Command{Type: command.AddCounter, CounterTypeID: 1001}
	var last command.Event
	for e := r.do(add); e.Type != command.OnError; e = r.reply(r.post(add)) {
		last, r.events = e, nil
	}
	r.do(on(last, command.RemoveCounter, ""))
	r.pass(2 * time.Second) // one counter is free, and each of these needs more
	for _, c := range []command.Command{pub("aeron:ipc", 1), pub("aeron:udp?endpoint=localhost:5000", 1), sub("aeron:udp?endpoint=localhost:5000", 1)} {
		r.refuses(c, command.CodeGeneric, "counter")
		r.pass(2 * time.Second)
	}
	r.checkFreed()
}
