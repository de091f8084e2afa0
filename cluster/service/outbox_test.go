package service

import (
	"fmt"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
)

const floodLength = 3000 // replies, which are several times what a client's channel holds

func flood(s *Session) {
	for i := range floodLength {
		s.Reply(fmt.Append(nil, i))
	}
}

func TestSlowClientGetsEveryReplyBeforeItsSessionCloses(t *testing.T) {
	for _, backlog := range []int{0, 100} { // with the second, the service waits
		f := newFake(t)
		f.cfg.MaxReplyBacklog = backlog
		client := f.lead()
		f.onMessage(func(_ *Cluster, s *Session, _ []byte) error {
			flood(s)
			s.Close()
			return nil
		})
		f.say(1, "")
		for i := range floodLength {
			if f.expectReply(client, fmt.Sprint(i)); i < floodLength/2 && must(f.requests.TryReceive(new(aeron.Message)))(t) {
				t.Fatalf("the session is closed after %d replies", i)
			}
		}
		f.expectRequest(message{Template: codec.CloseSession, SessionID: 1})
	}
}

func TestSlowClientDoesNotHoldOthersUp(t *testing.T) {
	f := newFake(t)
	f.lead()
	other := f.open(2)
	f.onMessage(func(c *Cluster, _ *Session, _ []byte) error {
		for s := range c.Sessions() {
			flood(s)
		}
		return nil
	})
	f.say(1, "")
	for i := range floodLength {
		f.expectReply(other, fmt.Sprint(i))
	}
}

func TestClientThatCannotBeAnsweredIsClosed(t *testing.T) {
	for words, c := range map[string]struct {
		cfg     Config
		channel string
		reply   func(*Session)
	}{
		"has taken no reply for 20ms": {Config{ReplyTimeout: 20 * time.Millisecond}, egressURI, flood},
		"20ms":                        {Config{ReplyTimeout: 20 * time.Millisecond, MaxReplyBacklog: 100}, egressURI, flood},
		"too long":                    {Config{ReplyTimeout: time.Minute}, egressURI, func(s *Session) { s.Reply(make([]byte, termLength/8)) }},
		"nonsense":                    {Config{ReplyTimeout: time.Minute}, "nonsense", flood},
	} {
		t.Run(words, func(t *testing.T) {
			f := newFake(t)
			f.cfg.ReplyTimeout, f.cfg.MaxReplyBacklog = c.cfg.ReplyTimeout, c.cfg.MaxReplyBacklog
			f.lead()
			must(f.client.AddSubscription(f.ctx, egressURI, 2))(t)
			f.event(message{Template: codec.SessionOpenEvent, SessionID: 2, StreamID: 2, Channel: c.channel})
			f.onMessage(func(_ *Cluster, s *Session, _ []byte) error {
				c.reply(s)
				return nil
			})
			f.say(2, "")
			f.expectRequest(message{Template: codec.CloseSession, SessionID: 2})
			f.expectLogged("closing session 2")
			f.expectLogged(words)
			f.event(message{Template: codec.SessionCloseEvent, SessionID: 2, Code: int32(ClosedByService)})
			f.expect("open 2 ", "2 closed by a service")
		})
	}
}

func TestEchoAllocatesNothing(t *testing.T) {
	f := newFake(t)
	client := f.lead()
	f.onMessage(func(c *Cluster, s *Session, msg []byte) error {
		s.Reply(msg)
		c.ScheduleTimer(1, c.Time())
		return c.Send(msg)
	})
	data := f.encode(1, "hello")
	var m aeron.Message
	echo := func() {
		f.write(data)
		f.commit.Set(f.position)
		check(t, client.Receive(f.ctx, &m))
		check(t, f.requests.Receive(f.ctx, &m))
		check(t, f.requests.Receive(f.ctx, &m))
	}
	// A service that has waited for long allocates as it goes to sleep, so the best of many rounds counts.
	least := testing.AllocsPerRun(10, echo)
	for range 20 {
		least = min(least, testing.AllocsPerRun(10, echo))
	}
	if least != 0 {
		t.Errorf("%v allocations for each message", least)
	}
}
