package server

import (
	"context"
	"strings"
	"time"

	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server/internal/control"
	"github.com/aeron/aeron/archive/server/internal/store"
)

// Past these limits, a request that would wait for a position is answered early. Its client asks again.
const (
	maxAwaiting = 1 << 16
	maxAwait    = time.Minute
)

var errActiveListing = control.Refusal(archive.CodeActiveListing, "active listing already in progress")

// describe returns a recording's description and, if it is active, its recorder. The store's view changes a moment before the
// recorders do. Clients must see one change, so that a recording that they find stopped can be extended at once.
func (s *Server) describe(id int64) (store.Descriptor, *recorder, error) {
	d, r, err := s.glimpse(id)
	if err == nil && r == nil && d.StopPosition == codec.None {
		s.opening.Lock()
		defer s.opening.Unlock()
		if d, r, err = s.glimpse(id); err == nil && r == nil {
			d, err = s.store.Get(id) // it has stopped meanwhile
		}
	}
	return d, r, err
}

func (s *Server) glimpse(id int64) (store.Descriptor, *recorder, error) {
	d, err := s.store.Get(id)
	r := s.recorderOf(id)
	if r != nil {
		d.StopPosition, d.StopTime = codec.None, codec.None
	}
	return d, r, err
}

func (s *Server) recorderOf(id int64) *recorder {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.recorders[id]
}

func (s *Server) tellID(r control.Request) error {
	r.Answer(codec.CodeOK, s.id, codec.HasAwaitPosition)
	return nil
}

func (s *Server) tellPosition(r control.Request) error {
	d, active, err := s.describe(r.RecordingID)
	switch {
	case err != nil:
		return err
	case r.Template == codec.StartPosition:
		r.OK(d.StartPosition)
	case r.Template != codec.StopPosition && active != nil:
		r.OK(active.position.Load())
	case r.Template == codec.RecordingPosition:
		r.OK(codec.None)
	default:
		r.OK(d.StopPosition)
	}
	return nil
}

func (s *Server) awaitPosition(r control.Request) error {
	_, active, err := s.describe(r.RecordingID)
	switch {
	case err != nil:
		return err
	case active == nil || active.image.SessionID() != r.SessionID:
		r.OK(codec.None)
	case active.position.Load() >= r.Position || s.awaiting.Load() >= maxAwaiting:
		r.OK(active.position.Load())
	default:
		s.awaiting.Add(1)
		r.Session.Go(func(ctx context.Context) {
			defer s.awaiting.Add(-1)
			ctx, cancel := context.WithTimeout(ctx, time.Duration(min(max(r.Length, 0), maxAwait.Milliseconds()))*time.Millisecond)
			defer cancel()
			if position, ended := active.await(ctx, r.Position); ended && position < r.Position {
				r.OK(codec.None)
			} else {
				r.OK(position)
			}
		})
	}
	return nil
}

func (s *Server) findRecording(r control.Request) error {
	if r.RecordingID < 0 {
		return control.Refusal(archive.CodeUnknownRecording, "minRecordingId=%d < 0", r.RecordingID)
	}
	d, ok := s.store.FindLast(r.RecordingID, func(d *store.Descriptor) bool { return d.SessionID == r.SessionID && matches(d, &r) })
	if !ok {
		d.ID = codec.None
	}
	r.OK(d.ID)
	return nil
}

func matches(d *store.Descriptor, r *control.Request) bool {
	return d.StreamID == r.StreamID && strings.Contains(d.Channel, r.Channel)
}

func (s *Server) listRecording(r control.Request) error {
	if r.Session.Listing.Load() {
		return errActiveListing
	}
	d, _, err := s.describe(r.RecordingID)
	if err != nil {
		r.Answer(codec.CodeRecordingUnknown, r.RecordingID, "")
		return nil //nolint:nilerr // the protocol answers this with a code, and not with an error
	}
	response := descriptorResponse(d)
	response.CorrelationID = r.CorrelationID
	return r.Session.SendPaced(response)
}

func (s *Server) listRecordings(r control.Request) error {
	from := r.RecordingID
	match := func(d *store.Descriptor) bool { return r.Template == codec.ListRecordings || matches(d, &r) }
	return list(r, func() (codec.Response, bool) {
		d, ok := s.store.Next(from, match)
		if !ok {
			return codec.Response{Template: codec.ControlResponse, Code: codec.CodeRecordingUnknown, Result: from}, false
		}
		if from = d.ID + 1; s.recorderOf(d.ID) != nil {
			d.StopPosition, d.StopTime = codec.None, codec.None
		}
		return descriptorResponse(d), true
	})
}

func (s *Server) listSubscriptions(r control.Request) error {
	left := s.allSubscriptions()
	if r.Skip < 0 || r.Count <= 0 {
		left, r.Count = nil, 1
	}
	left = left[min(max(int(r.Skip), 0), len(left)):]
	return list(r, func() (codec.Response, bool) {
		for len(left) > 0 {
			sub := left[0]
			left = left[1:]
			if (!r.MatchStream || sub.request.StreamID == r.StreamID) && strings.Contains(sub.channel, r.Channel) {
				return codec.Response{
					Template: codec.RecordingSubscriptionDescriptor, SubscriptionID: sub.id(), StreamID: sub.request.StreamID, Channel: sub.channel,
				}, true
			}
		}
		return codec.Response{Template: codec.ControlResponse, Code: codec.CodeSubscriptionUnknown}, false
	})
}

// list sends up to r.Count responses, as fast as the client takes them, while the session's other requests are served.
// With the response that ends a short listing, next returns false.
func list(r control.Request, next func() (codec.Response, bool)) error {
	if r.Count <= 0 {
		r.Answer(codec.CodeRecordingUnknown, r.RecordingID, "")
		return nil
	}
	if !r.Session.Listing.CompareAndSwap(false, true) {
		return errActiveListing
	}
	r.Session.Go(func(context.Context) {
		for left := r.Count; left > 0; left-- {
			response, more := next()
			if !more || left == 1 {
				left = 0
				r.Session.Listing.Store(false) // first, because the client may ask for another as soon as it has this
			}
			response.CorrelationID = r.CorrelationID
			if err := r.Session.SendPaced(response); err != nil {
				if left > 0 {
					r.Session.Listing.Store(false)
				}
				r.Fail(err)
				return
			}
		}
	})
	return nil
}

func descriptorResponse(d store.Descriptor) codec.Response {
	return codec.Response{
		Template: codec.RecordingDescriptor, RecordingID: d.ID, StartTime: d.StartTime, StopTime: d.StopTime,
		StartPosition: d.StartPosition, StopPosition: d.StopPosition, InitialTermID: d.InitialTermID,
		SegmentLength: d.SegmentLength, TermLength: d.TermLength, MTU: d.MTU, SessionID: d.SessionID, StreamID: d.StreamID,
		StrippedChannel: d.StrippedChannel, Channel: d.Channel, SourceIdentity: d.SourceIdentity,
	}
}
