package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// Unmatched is a subscription that has no image. Only this module's driver lists them: after up to a
// second, and at most 256.
type Unmatched struct {
	ID       int64  `json:"id"` // the subscription's registration id
	StreamID int32  `json:"stream_id"`
	Channel  string `json:"channel"`
	Client   Client `json:"client"`
	// TimedOut is when its last image was closed because the sender had fallen silent, if that is how it ended.
	TimedOut time.Time `json:"timed_out,omitzero"`
}

// Unwanted is a remote publication that offers itself on one of the driver's channels, where no
// subscription wants it. Only this module's driver lists them: after up to a second, and at most 64.
type Unwanted struct {
	StreamKey
	Channel string `json:"channel"`
	Source  string `json:"source"`
}

// listUnmatched fills in Unmatched and Unwanted from the snapshot's counters.
func (s *Snapshot) listUnmatched() {
	for i := range s.Counters {
		switch c := &s.Counters[i]; {
		case c.Stream == nil:
		case c.TypeID == counters.TypeUnmatched:
			u := Unmatched{ID: c.RegistrationID, StreamID: c.Stream.StreamID, Channel: c.Channel, Client: Client{ID: c.ReferenceID}}
			if i := slices.IndexFunc(s.Clients, func(client Client) bool { return client.ID == c.ReferenceID }); i >= 0 {
				u.Client = s.Clients[i]
			}
			if c.Value != 0 {
				u.TimedOut = time.UnixMilli(c.Value)
			}
			s.Unmatched = append(s.Unmatched, u)
		case c.TypeID == counters.TypeUnwanted:
			// The driver goes on listing a session for a moment after a subscriber has taken it.
			if !slices.ContainsFunc(s.Streams, func(st Stream) bool { return st.StreamKey == *c.Stream && len(st.Images) > 0 }) {
				s.Unwanted = append(s.Unwanted, Unwanted{*c.Stream, c.Channel, counters.UnwantedSource(c.Label)})
			}
		}
	}
}

// checkSubscriptions reports on the streams that arrive from other drivers, and on those that do not.
func checkSubscriptions(s *Snapshot) []Finding {
	var findings []Finding
	add := func(severity Severity, remedy, format string, args ...any) {
		findings = append(findings, Finding{severity, "subscription", fmt.Sprintf(format, args...), remedy})
	}
	for i := range s.Streams {
		st := &s.Streams[i]
		if st.Publisher != nil {
			continue
		}
		name := fmt.Sprintf("stream %d, session %d, on %s", st.StreamID, st.SessionID, st.Channel)
		switch image := st.Images[0]; {
		case image.Reason != "":
			add(Problem, image.Remedy, "%s is stuck: %s", name, image.Reason)
		case image.HeldBack:
			add(Warning, slowRemedy, "%s is held back by %v, %d bytes behind", name, st.Slowest, st.Lag())
		}
	}
	archives := archiveClients(s.Counters)
	for _, u := range s.Unmatched {
		name := fmt.Sprintf("%v has no image of stream %d on %s", u.Client, u.StreamID, u.Channel)
		offered := slices.IndexFunc(s.Unwanted, func(w Unwanted) bool { return w.Channel == u.Channel })
		switch silent := (logbuf.Trouble{Kind: logbuf.TroubleSenderSilent}); {
		case !u.TimedOut.IsZero() && time.Since(u.TimedOut) < recently:
			add(Problem, silent.Remedy(), "%s: %v", name, silent)
		case offered >= 0:
			w := s.Unwanted[offered]
			add(Problem, "use the same stream id at both ends", "%s, where %s offers stream %d", name, w.Source, w.StreamID)
		case archives[u.Client.ID]: // an archive waits for clients and publishers that come and go
		default:
			add(Warning, "start its publisher; if that is running, compare their channels and stream ids, and run aeron doctor on its host", "%s", name)
		}
	}
	for _, w := range s.Unwanted {
		add(Warning, "subscribe to it, or correct the publisher's channel or stream id",
			"%s offers stream %d, session %d, on %s, and nobody subscribes to it", w.Source, w.StreamID, w.SessionID, w.Channel)
	}
	return findings
}
