package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/cluster"
	"github.com/aeron/aeron/cluster/internal/codec"
)

const sessionID = 7

// world is a driver on which a test plays the members of a cluster, one message at a time.
type world struct {
	*testing.T

	ctx     context.Context
	driver  *aerontest.Driver
	client  *aeron.Client // the session's
	members []*fakeMember
	cfg     cluster.Config
}

// fakeMember is a consensus module and its service.
type fakeMember struct {
	*world

	id       int32
	endpoint string
	peer     *aeron.Client
	ingress  *aeron.Subscription
	egress   *aeron.ExclusivePublication
	// caller is the latest request to connect.
	caller codec.ClientMessage
}

func newWorld(t *testing.T, members int) *world {
	t.Parallel()
	return newSerialWorld(t, members)
}

func newSerialWorld(t *testing.T, members int) *world {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	w := &world{T: t, ctx: ctx, driver: aerontest.Start(t)}
	w.client = w.driver.Client()
	peer := w.driver.Client()
	var list []string
	for id := range int32(members) {
		m := &fakeMember{world: w, id: id, peer: peer}
		m.listen("aeron:udp?endpoint=127.0.0.1:0")
		m.endpoint = m.ingress.ResolvedEndpoint()
		w.members, list = append(w.members, m), append(list, fmt.Sprint(id, "=", m.endpoint))
	}
	w.cfg = cluster.Config{
		IngressEndpoints: strings.Join(list, ","), IngressChannel: "aeron:udp?term-length=64k",
		EgressChannel: "aeron:udp?endpoint=127.0.0.1:0|term-length=256k", Timeout: time.Minute,
	}
	return w
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) fails(err, want error, text string) {
	w.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), text) {
		w.Fatalf("got %v, want %v with %q", err, want, text)
	}
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	for ; !holds(); time.Sleep(time.Millisecond) {
		if w.ctx.Err() != nil {
			w.Fatalf("gave up waiting for %s", what)
		}
	}
}

// background runs a call on a goroutine, and returns a function that waits for its result.
func background(call func() error) func() error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return func() error { return <-result }
}

// dial starts to connect, and returns a function that waits for the result.
func (w *world) dial() func() (*cluster.Session, error) {
	var s *cluster.Session
	cfg := w.cfg
	wait := background(func() (err error) {
		s, err = cluster.Connect(w.ctx, w.client, cfg)
		return err
	})
	return func() (*cluster.Session, error) {
		err := wait()
		if err == nil {
			w.Cleanup(func() { s.Close() })
		}
		return s, err
	}
}

// serve answers each request to connect, on any member, until the connection has a result.
func (w *world) serve(answer func(m *fakeMember, request codec.ClientMessage)) (*cluster.Session, error) {
	w.Helper()
	var (
		s   *cluster.Session
		err error
	)
	wait, done := w.dial(), make(chan struct{})
	go func() {
		defer close(done)
		s, err = wait()
	}()
	w.eventually("the connection", func() bool {
		for _, m := range w.members {
			var msg aeron.Message
			if ok, _ := m.ingress.TryReceive(&msg); !ok {
				continue
			}
			request, _ := codec.DecodeClientMessage(msg.Data)
			if request.Template == codec.SessionConnectRequest {
				m.connectTo(request)
			}
			if request.Template != codec.SessionKeepAlive {
				answer(m, request)
			}
		}
		select {
		case <-done:
			return true
		default:
			return false
		}
	})
	return s, err
}

// open returns a session whose leader is member 0, in term 1.
func (w *world) open() *cluster.Session {
	w.Helper()
	s, err := w.serve(func(m *fakeMember, request codec.ClientMessage) { m.admit(request, 0) })
	w.ok(err)
	return s
}

// replies checks what a session reads next. A change of leader reads as "leader ID term TERM".
func (w *world) replies(s *cluster.Session, want ...string) {
	w.Helper()
	for _, each := range want {
		reply, err := s.Receive(w.ctx, nil)
		if change, ok := errors.AsType[*cluster.LeaderChange](err); ok {
			reply, err = fmt.Appendf(nil, "leader %d term %d", change.LeaderID, change.Term), nil
		}
		if err != nil || string(reply) != each {
			w.Fatalf("read %.40q, want %.40q: %v", reply, each, err)
		}
	}
}

func (w *world) endpoints() string {
	var list []string
	for _, m := range w.members {
		list = append(list, fmt.Sprint(m.id, "=", m.endpoint))
	}
	return strings.Join(list, ",")
}

func (m *fakeMember) listen(channel string) {
	var err error
	m.ingress, err = m.peer.AddSubscription(m.ctx, channel, 101)
	m.ok(err)
}

func (m *fakeMember) connectTo(caller codec.ClientMessage) {
	if m.egress == nil || m.egress.Err() != nil || m.caller.ResponseChannel != caller.ResponseChannel || m.caller.ResponseStreamID != caller.ResponseStreamID {
		var err error
		m.egress, err = m.peer.AddExclusivePublication(m.ctx, caller.ResponseChannel, caller.ResponseStreamID)
		m.ok(err)
		m.caller = caller
	}
}

func (m *fakeMember) send(parts ...[]byte) {
	m.Helper()
	_, err := m.egress.SendV(m.ctx, parts...)
	m.ok(err)
}

func (m *fakeMember) event(event codec.ClientMessage) { m.send(event.Append(nil)) }

// answer sends the event that a request to connect has led to.
func (m *fakeMember) answer(request codec.ClientMessage, code int32, detail string) {
	m.event(codec.ClientMessage{
		Template: codec.SessionEvent, CorrelationID: request.CorrelationID, SessionID: sessionID, TermID: 1, LeaderID: m.id, Code: code, Detail: detail,
	})
}

// admit accepts a request to connect if this member is the leader, and otherwise redirects it.
func (m *fakeMember) admit(request codec.ClientMessage, leaderID int32) {
	if m.id == leaderID {
		m.answer(request, codec.EventOK, "")
		return
	}
	m.event(codec.ClientMessage{
		Template: codec.SessionEvent, CorrelationID: request.CorrelationID, SessionID: codec.None,
		LeaderID: leaderID, Code: codec.EventRedirect, Detail: m.endpoints(),
	})
}

func header(term, session int64) []byte {
	data := make([]byte, codec.SessionHeaderLength)
	codec.SessionHeader{TermID: term, SessionID: session}.Put(data)
	return data
}

func (m *fakeMember) reply(term int64, texts ...string) {
	m.Helper()
	for _, text := range texts {
		m.send(header(term, sessionID), []byte(text))
	}
}

// takeOver has the member connect to the session that member 0 has opened.
func (m *fakeMember) takeOver() { m.connectTo(m.members[0].caller) }

// announce tells the session that this member leads.
func (m *fakeMember) announce(term int64) {
	m.takeOver()
	m.event(codec.ClientMessage{Template: codec.NewLeaderEvent, SessionID: sessionID, TermID: term, LeaderID: m.id, Detail: m.endpoints()})
}

// next returns the next message of a template, and skips others.
func (m *fakeMember) next(template codec.Template) (msg codec.ClientMessage, data []byte) {
	m.Helper()
	for received, err := range m.ingress.Messages(m.ctx) {
		m.ok(err)
		if msg, _ = codec.DecodeClientMessage(received.Data); msg.Template == template {
			return msg, received.Data
		}
	}
	return msg, nil
}

// requests checks the next requests to the service.
func (m *fakeMember) requests(term int64, want ...string) {
	m.Helper()
	for _, each := range want {
		if _, data := m.next(codec.SessionMessage); string(data) != string(header(term, sessionID))+each {
			m.Fatalf("member %d got %.60q, want %.20q in term %d", m.id, data, each, term)
		}
	}
}
