package server

import (
	"sync"

	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server/internal/control"
	"github.com/aeron/aeron/archive/server/internal/store"
)

// deleting runs an operation of the store that deletes files. It answers with their number once the change is committed,
// and signals when they have gone. That can take long, so the session's next request waits only for the answer.
func (s *Server) deleting(r control.Request, operation func(store.Accepted) error) error {
	answered := make(chan struct{})
	carryOn := sync.OnceFunc(func() { close(answered) })
	s.running.Go(func() {
		defer carryOn()
		err := operation(func(files int) {
			r.OK(int64(files))
			carryOn()
		})
		if err != nil {
			s.refuse(r, err)
		} else {
			r.Signal(archive.SignalDelete, r.RecordingID, codec.None, codec.None)
		}
	})
	<-answered
	return nil
}

func (s *Server) truncate(r control.Request) error {
	return s.deleting(r, func(accepted store.Accepted) error {
		return s.store.Truncate(r.RecordingID, r.Position, func(files int) {
			s.abortReplays(replaysOf(r.RecordingID)) // not waited for: one may be waiting for the store
			accepted(files)
		})
	})
}

func (s *Server) purge(r control.Request) error {
	awaitReplays(s.dropAbandonedReplays())
	return s.deleting(r, func(accepted store.Accepted) error { return s.store.Purge(r.RecordingID, accepted) })
}

func (s *Server) purgeSegments(r control.Request) error {
	awaitReplays(s.dropAbandonedReplays())
	return s.deleting(r, func(accepted store.Accepted) error { return s.store.PurgeSegments(r.RecordingID, r.Position, accepted) })
}

func (s *Server) deleteDetached(r control.Request) error {
	return s.deleting(r, func(accepted store.Accepted) error { return s.store.DeleteDetached(r.RecordingID, accepted) })
}

func (s *Server) migrate(r control.Request) error {
	return s.deleting(r, func(accepted store.Accepted) error { return s.store.Migrate(r.RecordingID, r.DestinationID, accepted) })
}

func (s *Server) detach(r control.Request) error {
	awaitReplays(s.dropAbandonedReplays())
	err := s.store.Detach(r.RecordingID, r.Position)
	if err == nil {
		r.OK(0)
	}
	return err
}

func (s *Server) attach(r control.Request) error {
	files, err := s.store.Attach(r.RecordingID)
	if err == nil {
		r.OK(int64(files))
	}
	return err
}

func (s *Server) updateChannel(r control.Request) error {
	if r.Session.Listing.Load() {
		return errActiveListing
	}
	if _, err := s.store.Get(r.RecordingID); err != nil {
		r.Answer(codec.CodeRecordingUnknown, r.RecordingID, "")
		return nil //nolint:nilerr // the protocol answers this with a code, and not with an error
	}
	channel, err := channelToStore(r.Channel)
	if err == nil {
		err = s.store.UpdateChannel(r.RecordingID, channel.String(), r.Channel)
	}
	if err == nil {
		r.OK(0)
	}
	return err
}
