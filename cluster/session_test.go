package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster"
	"github.com/aeron/aeron/cluster/internal/codec"
)

func TestRequestsAndReplies(t *testing.T) {
	w := newWorld(t, 1)
	s, m, long := w.open(), w.members[0], strings.Repeat("fragments ", 500)
	w.ok(s.Send(w.ctx, []byte(long)))
	m.requests(1, long)
	aborted, err := s.TryClaim(3)
	w.ok(err)
	claim, err := s.TryClaim(len("claimed"))
	w.ok(err)
	w.ok(s.Offer(nil))
	copy(claim.Bytes(), "claimed")
	w.ok(claim.Commit())
	aborted.Abort()
	m.requests(1, "claimed", "")
	w.fails(s.Send(w.ctx, make([]byte, 8<<10)), aeron.ErrMessageTooLong, "")
	for _, length := range []int{-1, 1345} {
		claim, err = s.TryClaim(length)
		w.fails(err, aeron.ErrMessageTooLong, "")
		claim.Abort()
	}

	m.send(header(1, sessionID+1), []byte("another client's"))
	m.send([]byte("a message of another schema"))
	m.reply(1, "", long, "polled", "consumed", "last")
	w.replies(s, "", long)
	w.eventually("a reply", func() bool {
		n, err := s.Poll(func(reply []byte) error {
			if _, err := s.Receive(w.ctx, nil); string(reply) != "polled" || err == nil {
				t.Errorf("polled %q, and a second reader got %v", reply, err)
			}
			return nil
		}, 1)
		w.ok(err)
		return n == 1
	})
	if err := s.Consume(w.ctx, func(reply []byte) error { return errors.New(string(reply)) }); err.Error() != "consumed" {
		t.Fatal(err)
	}
	w.replies(s, "last")
}

func TestARequestTooLongForTheLogIsRefused(t *testing.T) {
	for logTermLength, longest := range map[int]int{0: 524_256, 64 << 10: 8160} {
		t.Run(fmt.Sprint(logTermLength), func(t *testing.T) {
			w := newWorld(t, 1)
			w.members[0].listen("aeron:ipc")
			w.cfg = cluster.Config{IngressChannel: "aeron:ipc?term-length=8m|sparse=true", LogTermLength: logTermLength}
			s, text := w.open(), strings.Repeat(".", longest)
			w.fails(s.Send(w.ctx, []byte(text+".")), aeron.ErrMessageTooLong, "LogTermLength")
			w.ok(s.Send(w.ctx, []byte(text)))
			w.members[0].requests(1, text)
		})
	}
}

func TestUnreadRepliesHoldUpNoOtherSession(t *testing.T) {
	w := newWorld(t, 1)
	m := w.members[0]
	m.listen("aeron:ipc")
	w.cfg = cluster.Config{IngressChannel: "aeron:ipc?term-length=64k", EgressChannel: "aeron:ipc?term-length=1m", Timeout: time.Minute}
	w.open() // it reads nothing, and has the same id as the next, so it would keep all of these replies
	s, text := w.open(), strings.Repeat(".", 64<<10)
	for range 100 { // more than it keeps
		m.reply(1, text)
		w.replies(s, text)
	}
}

func TestSendersShareASession(t *testing.T) {
	w := newWorld(t, 1)
	s := w.open()
	const senders, each = 4, 2000 // more than the window
	var wg sync.WaitGroup
	for id := range senders {
		wg.Go(func() {
			for i := range each {
				if err := s.Send(w.ctx, []byte{byte(id), byte(i)}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	var next [senders]byte
	for range senders * each {
		_, data := w.members[0].next(codec.SessionMessage)
		id, i := data[codec.SessionHeaderLength], data[codec.SessionHeaderLength+1]
		if i != next[id] {
			t.Fatalf("sender %d: got %d, want %d", id, i, next[id])
		}
		next[id]++
	}
	wg.Wait()
}

func TestAChangeOfLeaderLiesBetweenTheirReplies(t *testing.T) {
	w := newWorld(t, 2)
	s, old, next := w.open(), w.members[0], w.members[1]
	old.reply(1, "old")
	w.ok(old.egress.Flush(w.ctx))
	w.replies(s, "old")
	claim, err := s.TryClaim(1)
	w.ok(err)

	next.takeOver()
	next.reply(2, "ahead of the event")
	next.announce(2)
	next.reply(2, "after it")
	w.replies(s, "leader 1 term 2", "ahead of the event", "after it")
	w.fails(claim.Commit(), aeron.ErrNotConnected, "")

	old.reply(1, "late")
	old.announce(1)
	old.event(codec.ClientMessage{Template: codec.SessionEvent, SessionID: sessionID, TermID: 1, Code: codec.EventClosed})
	w.ok(old.egress.Flush(w.ctx))
	next.announce(3)
	next.reply(3, "elected again")
	w.replies(s, "leader 1 term 3", "elected again")
	w.ok(s.Send(w.ctx, []byte("hello")))
	next.requests(3, "hello")
}

func TestASessionLooksAfterItselfWhileNobodyReads(t *testing.T) {
	w := newWorld(t, 2)
	w.cfg.KeepAliveInterval = 5 * time.Millisecond
	s := w.open()
	keptAlive := func(m *fakeMember, term int64) {
		for range 3 {
			if got, _ := m.next(codec.SessionKeepAlive); got.TermID != term || got.SessionID != sessionID {
				t.Fatalf("got %+v in term %d", got, term)
			}
		}
	}
	keptAlive(w.members[0], 1)
	w.members[0].reply(1, "kept")
	w.members[0].egress.Close()
	w.eventually("offers to be refused", func() bool { return s.Offer(nil) == aeron.ErrNotConnected })

	sent := background(func() error { return s.Send(w.ctx, []byte("waited")) })
	w.members[1].announce(2)
	w.ok(sent())
	w.members[1].requests(2, "waited")
	keptAlive(w.members[1], 2)
	w.replies(s, "kept", "leader 1 term 2")
}

func TestAHandlerCanSendThroughAnElection(t *testing.T) {
	w := newWorld(t, 2)
	s := w.open()
	w.members[0].reply(1, "go")
	stuck := make(chan struct{})
	consumed := background(func() error {
		return s.Consume(w.ctx, func([]byte) error {
			for s.Offer(make([]byte, 1000)) == nil { // the old leader reads no more
				continue
			}
			close(stuck)
			for _, term := s.Leader(); term == 1; _, term = s.Leader() {
				if err := s.Send(w.ctx, nil); err != nil {
					return err
				}
			}
			return s.Send(w.ctx, []byte("through"))
		})
	})
	<-stuck
	w.members[1].announce(2)
	if change, ok := errors.AsType[*cluster.LeaderChange](consumed()); !ok || change.Term != 2 {
		t.Fatalf("got %v", change)
	}
	for _, data := w.members[1].next(codec.SessionMessage); !strings.HasSuffix(string(data), "through"); {
		_, data = w.members[1].next(codec.SessionMessage)
	}
}

func TestUnreadRepliesHoldTheServiceUpAndAreKept(t *testing.T) {
	w := newWorld(t, 1)
	w.members[0].listen("aeron:ipc")
	w.cfg = cluster.Config{IngressChannel: "aeron:ipc?term-length=64k", EgressChannel: "aeron:ipc?term-length=1m"}
	s, m := w.open(), w.members[0]
	text := func(i int) string { return fmt.Sprint(i, strings.Repeat(".", 32<<10)) }
	n := 0
	for ; n < 128; n++ { // 4 MiB
		m.reply(1, text(n))
	}
	for ; ; n++ {
		ctx, cancel := context.WithTimeout(w.ctx, 100*time.Millisecond)
		_, err := m.egress.SendV(ctx, header(1, sessionID), []byte(text(n)))
		if cancel(); err != nil {
			break
		}
		if n > 200 {
			t.Fatal("the session keeps replies without limit")
		}
	}
	for i := range n {
		w.replies(s, text(i))
	}
}

func TestTheEndOfASessionFollowsItsReplies(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*world)
		want error
		text string
	}{
		"closed": {func(w *world) {
			w.members[0].event(codec.ClientMessage{Template: codec.SessionEvent, SessionID: sessionID, TermID: 1, Code: codec.EventClosed, Detail: "TIMEOUT"})
			_, _ = w.members[0].egress.OfferV(header(1, sessionID), []byte("too late"))
		}, cluster.ErrSessionLost, "TIMEOUT"},
		"no new leader": {func(w *world) { w.members[0].egress.Close() }, cluster.ErrSessionLost, "no new leader"},
		"bad list": {func(w *world) {
			w.members[0].event(codec.ClientMessage{Template: codec.NewLeaderEvent, SessionID: sessionID, TermID: 2, LeaderID: 5, Detail: w.endpoints()})
		}, cluster.ErrSessionLost, "lacks its leader"},
		"damaged event": {func(w *world) {
			w.members[0].send((&codec.ClientMessage{Template: codec.NewLeaderEvent}).Append(nil)[:12])
		}, cluster.ErrSessionLost, "truncated"},
		"driver lost": {func(w *world) {
			w.ok(w.members[0].egress.Flush(w.ctx))
			w.driver.Kill()
		}, aeron.ErrDriverLost, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			s := w.open()
			if name == "no new leader" {
				s.SetFailoverTimeout(10 * time.Millisecond)
			}
			w.members[0].reply(1, "first", "second")
			c.end(w)
			<-s.Done()
			w.replies(s, "first", "second")
			_, err := s.Receive(w.ctx, nil)
			w.fails(err, c.want, c.text)
			w.fails(s.Send(w.ctx, nil), c.want, c.text)
			w.fails(s.Snapshot(w.ctx), c.want, c.text)
		})
	}
}

func TestCloseTellsTheLeaderAndEndsEveryCall(t *testing.T) {
	w := newWorld(t, 1)
	s, m := w.open(), w.members[0]
	received := background(func() error { return s.Consume(w.ctx, func([]byte) error { return nil }) })
	asked := background(func() error { return s.Snapshot(w.ctx) })
	m.next(codec.AdminRequest)
	w.ok(s.Send(w.ctx, []byte("last words")))
	w.ok(s.Close())
	w.ok(s.Close())
	for _, err := range []error{received(), asked(), s.Offer(nil), s.Err()} {
		w.fails(err, aeron.ErrClosed, "")
	}
	m.requests(1, "last words")
	if got, _ := m.next(codec.SessionCloseRequest); got.SessionID != sessionID || got.TermID != 1 {
		t.Fatalf("got %+v", got)
	}
	m.peer.Close()
	w.driver.CheckClosed()
}

func TestSnapshot(t *testing.T) {
	w := newWorld(t, 1)
	s, m := w.open(), w.members[0]
	ask := func(code int32) error {
		wait := background(func() error { return s.Snapshot(w.ctx) })
		request, _ := m.next(codec.AdminRequest)
		m.event(codec.ClientMessage{Template: codec.AdminResponse, SessionID: sessionID, CorrelationID: request.CorrelationID + 1, Code: codec.AdminError})
		m.event(codec.ClientMessage{Template: codec.AdminResponse, SessionID: sessionID, CorrelationID: request.CorrelationID, Code: code, Detail: "why"})
		return wait()
	}
	w.ok(ask(codec.AdminOK))
	w.fails(ask(codec.AdminError), cluster.ErrRefused, "why")
	w.fails(ask(codec.AdminUnauthorised), cluster.ErrUnauthorized, "why")

	wait := background(func() error { return s.Snapshot(w.ctx) })
	m.next(codec.AdminRequest)
	m.announce(2)
	if _, ok := errors.AsType[*cluster.LeaderChange](wait()); !ok {
		t.Fatal("the request outlived its leader")
	}
	w.replies(s, "leader 0 term 2")
}
