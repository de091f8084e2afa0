package cluster_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/cluster"
	"github.com/aeron/aeron/cluster/internal/codec"
)

func TestConnectFollowsARedirect(t *testing.T) {
	for name, change := range map[string]func(*world){
		"list":           func(*world) {},
		"default egress": func(w *world) { w.cfg.EgressChannel = "" },
		"partial list":   func(w *world) { w.cfg.IngressEndpoints = "0=" + w.members[0].endpoint },
		"a member absent": func(w *world) {
			w.cfg.IngressEndpoints = "9=" + aerontest.FreeAddress(w) + ", 1 = " + w.members[1].endpoint
		},
		"one channel": func(w *world) {
			w.cfg.IngressEndpoints, w.cfg.IngressChannel = "", w.cfg.IngressChannel+"|endpoint="+w.members[0].endpoint
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 3)
			change(w)
			s, err := w.serve(func(m *fakeMember, request codec.ClientMessage) { m.admit(request, 2) })
			w.ok(err)
			if id, term := s.Leader(); id != 2 || term != 1 || s.ID() != sessionID {
				t.Fatalf("session %d with member %d in term %d", s.ID(), id, term)
			}
			w.ok(s.Send(w.ctx, []byte("to the leader")))
			w.members[2].requests(1, "to the leader")

			w.members[0].caller = w.members[2].caller
			w.members[1].announce(2)
			w.replies(s, "leader 1 term 2")
			w.ok(s.Send(w.ctx, []byte("to the next")))
			w.members[1].requests(2, "to the next")
		})
	}
}

func TestConnectOverIPC(t *testing.T) {
	w := newWorld(t, 1)
	w.members[0].listen("aeron:ipc")
	w.cfg = cluster.Config{IngressChannel: "aeron:ipc?term-length=64k"}
	s := w.open()
	w.members[0].announce(2)
	w.replies(s, "leader 0 term 2")
	w.ok(s.Send(w.ctx, []byte("on the same channel")))
	w.members[0].requests(2, "on the same channel")
}

func TestConnectOutlastsAnElection(t *testing.T) {
	w := newWorld(t, 2)
	var stale codec.ClientMessage
	asked := 0
	s, err := w.serve(func(m *fakeMember, request codec.ClientMessage) {
		switch asked++; asked {
		case 1: // no answer
			stale = request
		case 2:
			m.answer(stale, codec.EventError, "too late to count")
			m.answer(request, codec.EventClosed, "election")
		case 3:
			m.admit(request, -1)
		case 4, 5:
			m.admit(request, 1-m.id)
		default:
			m.admit(request, 1)
		}
	})
	w.ok(err)
	if id, _ := s.Leader(); id != 1 {
		t.Fatalf("member %d leads", id)
	}
}

func TestConnectAnswersChallenges(t *testing.T) {
	w := newWorld(t, 1)
	w.cfg.Credentials, w.cfg.ClientName = []byte("a"), "teller"
	w.cfg.OnChallenge = func(_ context.Context, challenge []byte) ([]byte, error) { return append(challenge, 'a'), nil }
	_, err := w.serve(func(m *fakeMember, request codec.ClientMessage) {
		switch {
		case request.Template == codec.SessionConnectRequest && (request.Payload != "a" || request.ClientInfo != "name=teller"),
			request.Template == codec.ChallengeResponse && request.SessionID != sessionID:
			t.Fatalf("got %+v", request)
		case request.Payload == "aaa":
			m.admit(request, 0)
		default:
			m.event(codec.ClientMessage{Template: codec.Challenge, CorrelationID: request.CorrelationID, SessionID: sessionID, Payload: request.Payload})
		}
	})
	w.ok(err)
}

func TestConnectSaysWhyItFailed(t *testing.T) {
	w := newWorld(t, 1)
	refuse := func(code int32, detail string) error {
		_, err := w.serve(func(m *fakeMember, request codec.ClientMessage) { m.answer(request, code, detail) })
		return err
	}
	w.fails(refuse(codec.EventError, "concurrent session limit"), cluster.ErrRefused, "concurrent session limit")
	w.fails(refuse(codec.EventAuthenticationRejected, "who?"), cluster.ErrUnauthorized, "who?")

	challenge := func(m *fakeMember, request codec.ClientMessage) {
		m.event(codec.ClientMessage{Template: codec.Challenge, CorrelationID: request.CorrelationID})
	}
	_, err := w.serve(challenge)
	w.fails(err, cluster.ErrUnauthorized, "OnChallenge")
	forgotten := errors.New("forgotten")
	w.cfg.OnChallenge = func(context.Context, []byte) ([]byte, error) { return nil, forgotten }
	_, err = w.serve(challenge)
	w.fails(err, forgotten, "challenge")

	absent := aerontest.FreeAddress(t)
	w.cfg.IngressEndpoints, w.cfg.Timeout = "0="+absent, 20*time.Millisecond
	_, err = w.dial()()
	w.fails(err, cluster.ErrNoReply, absent)

	w.members[0].peer.Close()
	w.driver.CheckClosed()
}

func TestBadConfigIsNamed(t *testing.T) {
	w := newWorld(t, 0)
	const egress = "aeron:udp?endpoint=127.0.0.1:0"
	for want, cfg := range map[string]cluster.Config{
		"needs IngressEndpoints":     {},
		"needs an EgressChannel":     {IngressChannel: "aeron:udp?control-mode=manual"},
		"takes no IngressEndpoints":  {IngressChannel: "aeron:ipc", IngressEndpoints: "0=127.0.0.1:1"},
		"IngressChannel: ":           {IngressChannel: "tcp"},
		"EgressChannel: ":            {IngressChannel: "aeron:ipc", EgressChannel: "tcp"},
		"IngressChannel: aeron:udp":  {IngressChannel: "aeron:udp", EgressChannel: egress},
		"would lose replies":         {IngressChannel: "aeron:ipc", EgressChannel: egress + "|reliable=false"},
		"LogTermLength is 64":        {IngressChannel: "aeron:ipc", LogTermLength: 64},
		"negative":                   {IngressChannel: "aeron:ipc", Timeout: -1},
		`"127.0.0.1:1" is not of`:    {IngressEndpoints: "127.0.0.1:1", EgressChannel: egress},
		"member 1 is listed twice":   {IngressEndpoints: "1=127.0.0.1:1,1=127.0.0.1:2", EgressChannel: egress},
		"IngressEndpoints: member 0": {IngressEndpoints: "0=127.0.0.1:1|mtu=64", EgressChannel: egress},
	} {
		if _, err := cluster.Connect(w.ctx, w.client, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
