package cluster

import (
	"bytes"
	"context"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/cluster/internal/codec"
)

func FuzzParseMembers(f *testing.F) {
	f.Add("0=localhost:9002, 1=[::1]:9102")
	f.Add("0=a:1|mtu=64,,-1=")
	f.Fuzz(func(t *testing.T, list string) {
		members, _ := parseMembers(aeron.UDPChannel(), list)
		for _, m := range members {
			channel, err := aeron.ParseChannelURI(m.channel)
			if err != nil || channel.Without("endpoint").String() != "aeron:udp" {
				t.Fatalf("%q gave the channel %q: %v", list, m.channel, err)
			}
		}
	})
}

// FuzzEgress gives an open session any three messages. It sends nothing, since it has no supervisor.
func FuzzEgress(f *testing.F) {
	reply := make([]byte, codec.SessionHeaderLength+3)
	codec.SessionHeader{TermID: 2, SessionID: 7}.Put(reply)
	event := func(m codec.ClientMessage) []byte { m.SessionID, m.TermID = 7, 2; return m.Append(nil) }
	f.Add(reply, event(codec.ClientMessage{Template: codec.NewLeaderEvent, Detail: "0=localhost:1"}), reply)
	f.Add(event(codec.ClientMessage{Template: codec.AdminResponse}), event(codec.ClientMessage{Template: codec.SessionEvent, Code: codec.EventClosed}), reply)
	client := aerontest.Connect(f)
	f.Fuzz(func(t *testing.T, a, b, c []byte) {
		s := &Session{client: client, id: 7, usesList: true, cfg: settings{ingress: aeron.UDPChannel()}, changed: make(chan struct{})}
		s.life, s.stop = context.WithCancelCause(t.Context())
		s.setLeader(&codec.ClientMessage{TermID: 1}, "", nil, nil)
		for _, data := range [][]byte{a, b, c} {
			_ = s.onMessage(data, nil)
		}
		for term := int64(1); !s.egress.inbox.empty(); {
			got, change := s.egress.inbox.pop()
			if change != nil {
				if change.Term <= term {
					t.Fatalf("term %d follows %d", change.Term, term)
				}
				term = change.Term
				continue
			}
			sent := func(data []byte) bool {
				h, ok := codec.DecodeSessionHeader(data)
				return ok && h.SessionID == s.id && h.TermID <= term && bytes.Equal(data[codec.SessionHeaderLength:], got)
			}
			if !sent(a) && !sent(b) && !sent(c) {
				t.Fatalf("%q is no reply to this session by term %d", got, term)
			}
		}
	})
}
