package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server/internal/channels"
	"github.com/aeron/aeron/archive/server/internal/control"
)

// maxSubscriptions limits the recording subscriptions, most of which may have no publisher.
const maxSubscriptions = 1 << 14

// maxChannelsLength limits a recording's channel and stripped channel together. Its descriptor then fits a response on
// the shortest term, and so cannot break another client's listing.
const maxChannelsLength = 7900

// subscription is a stream that the archive has been asked to record. Each of its images becomes a recording.
type subscription struct {
	// request gives the channel, stream id, location and auto-stop, and is sent the signals and errors.
	request control.Request
	// extends is the recording to add to, or codec.None.
	extends int64

	key, stripped, channel string
	done                   chan struct{} // closed with the stream, after the last recording has stopped

	// Server.mu guards these. The stream is set once.
	stream    *aeron.Subscription
	recorders map[*aeron.Image]*recorder
	adopted   map[*aeron.Image]bool // also those whose recording has ended, until they close
	turn      chan struct{}         // closed when the next recording may start, so that ids and signals are in the order of the images
	withdrawn bool                  // it takes no new image, and its key is free
}

func (sub *subscription) id() int64 { return sub.stream.RegistrationID() }

func (s *Server) startRecording(r control.Request) error {
	return s.subscribe(&subscription{request: r, extends: codec.None})
}

func (s *Server) extendRecording(r control.Request) error {
	return s.extend(&subscription{request: r, extends: r.RecordingID})
}

// extend is subscribe for a subscription that extends a recording.
func (s *Server) extend(sub *subscription) error {
	d, active, err := s.describe(sub.extends)
	switch {
	case err != nil:
		return err
	case d.StreamID != sub.request.StreamID:
		return control.Refusal(archive.CodeUnknownRecording, "cannot extend recording %d with streamId=%d for existing streamId=%d",
			d.ID, sub.request.StreamID, d.StreamID)
	case active != nil:
		return errExtendActive(d.ID)
	}
	return s.subscribe(sub)
}

func errExtendActive(id int64) error {
	return control.Refusal(archive.CodeActiveRecording, "cannot extend active recording %d", id)
}

// subscribe starts a subscription, and answers its request with its id.
func (s *Server) subscribe(sub *subscription) error {
	r := &sub.request
	channel, err := channelToStore(r.Channel)
	if err != nil {
		return err
	}
	if free, err := s.store.FreeSpace(); err != nil {
		return err
	} else if free <= s.cfg.LowStorageThreshold {
		return control.Refusal(archive.CodeStorageSpace, "low storage: usableSpace=%d is not above threshold=%d", free, s.cfg.LowStorageThreshold)
	}
	sub.key, sub.stripped = channel.Key(r.StreamID), channel.String()
	if channel.IsUDP() && !r.Remote {
		channel = channel.Spy()
	}
	answered := make(chan struct{})
	defer close(answered)
	sub.channel, sub.turn, sub.done, sub.recorders = channel.String(), answered, make(chan struct{}), map[*aeron.Image]*recorder{}
	sub.adopted = map[*aeron.Image]bool{}
	if err := s.reserve(sub); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(s.life, s.cfg.DriverTimeout)
	defer cancel()
	stream, err := channel.Subscribe(ctx, s.client, r.StreamID, aeron.SubscriptionConfig{
		OnAvailableImage: func(img *aeron.Image) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.adopt(sub, img)
		},
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.stopping {
		stream.Close()
		err = errStopping
	}
	if err != nil {
		s.withdraw(sub)
		return err
	}
	sub.stream, s.streams[sub] = stream, struct{}{}
	r.OK(sub.id())
	return nil
}

// channelToStore returns the stripped form of a recording's channel.
func channelToStore(text string) (channels.Channel, error) {
	channel, err := channels.Parse(text)
	channel = channel.Stripped()
	if length := len(text) + len(channel.String()); err == nil && length > maxChannelsLength {
		err = fmt.Errorf("the channel is too long to list: with its stripped form it takes %d bytes, and the limit is %d", length, maxChannelsLength)
	}
	return channel, err
}

func (s *Server) reserve(sub *subscription) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r := &sub.request; {
	case len(s.recorders) >= s.cfg.MaxRecordings:
		return s.errMaxRecordings()
	case len(s.subscriptions) >= maxSubscriptions:
		return control.Refusal(archive.CodeMaxRecordings, "max recording subscriptions reached %d", maxSubscriptions)
	case s.subscriptions[sub.key] != nil:
		return control.Refusal(archive.CodeActiveSubscription, "recording exists for streamId=%d channel=%s", r.StreamID, r.Channel)
	}
	s.subscriptions[sub.key] = sub
	return nil
}

func (s *Server) errMaxRecordings() error {
	return control.Refusal(archive.CodeMaxRecordings, "max concurrent recordings reached %d", s.cfg.MaxRecordings)
}

// adopt starts to record an image, unless that has begun or the subscription is over. The caller holds s.mu.
func (s *Server) adopt(sub *subscription, img *aeron.Image) {
	if sub.withdrawn || sub.adopted[img] || s.stopping && sub.stream == nil {
		return
	}
	maps.DeleteFunc(sub.adopted, func(old *aeron.Image, _ bool) bool { return old.IsClosed() })
	sub.adopted[img] = true
	r, turn, next := newRecorder(s, sub, img), sub.turn, make(chan struct{})
	sub.recorders[img], sub.turn = r, next
	s.writing.Go(func() {
		<-turn
		err := r.open()
		close(next)
		r.run(err)
	})
}

// withdraw frees a subscription's key, and closes it if it has no recording. The caller holds s.mu.
func (s *Server) withdraw(sub *subscription) {
	if !sub.withdrawn {
		sub.withdrawn = true
		delete(s.subscriptions, sub.key)
		s.closeIfUnused(sub)
	}
}

func (s *Server) closeIfUnused(sub *subscription) {
	if sub.withdrawn && len(sub.recorders) == 0 {
		if sub.stream != nil {
			sub.stream.Close()
		}
		delete(s.streams, sub)
		close(sub.done)
	}
}

// stopSubscription ends a subscription once its recordings have stored what has already arrived.
// It does not wait for that. accepted, if it is not nil, is called before any stop is signalled.
func (s *Server) stopSubscription(sub *subscription, accepted func()) {
	arrived := sub.stream.Arrived()
	s.mu.Lock()
	defer s.mu.Unlock()
	for img := range arrived {
		if !img.IsClosed() { // adopt forgets those
			s.adopt(sub, img)
		}
	}
	for img, r := range sub.recorders {
		r.stopAt(arrived[img])
	}
	s.withdraw(sub)
	if accepted != nil {
		accepted()
	}
}

// awaitAnnouncements waits until the driver has announced every image whose publisher can already send. A driver
// connects the publisher first, but it announces the image before it answers the next command. Any command will do.
func (s *Server) awaitAnnouncements() {
	_, _ = s.client.NextSessionID(s.life, 0) // this fails at once on a driver that is too old, or has gone
}

// allSubscriptions returns the subscriptions that have started, oldest first.
func (s *Server) allSubscriptions() (subs []*subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range s.subscriptions {
		if sub.stream != nil {
			subs = append(subs, sub)
		}
	}
	slices.SortFunc(subs, func(a, b *subscription) int { return cmp.Compare(a.id(), b.id()) })
	return subs
}

func (s *Server) stopChannel(r control.Request) error {
	channel, err := channels.Parse(r.Channel)
	if err != nil {
		return err
	}
	key := channel.Key(r.StreamID)
	return s.stopMatching(r, func(sub *subscription) bool { return sub.key == key },
		fmt.Sprintf("no recording found for streamId=%d channel=%s", r.StreamID, r.Channel))
}

func (s *Server) stopSubscriptionByID(r control.Request) error {
	return s.stopMatching(r, func(sub *subscription) bool { return sub.id() == r.ID },
		fmt.Sprintf("no recording subscription found for subscriptionId=%d", r.ID))
}

// stopMatching answers at once, as upstream does. But it holds back the session's next request until
// the recordings have stopped, so that the client can go straight on to replay, extend or truncate them.
func (s *Server) stopMatching(r control.Request, match func(*subscription) bool, otherwise string) error {
	subs := s.allSubscriptions()
	i := slices.IndexFunc(subs, match)
	if i < 0 {
		return control.Refusal(archive.CodeUnknownSubscription, "%s", otherwise)
	}
	s.awaitAnnouncements()
	s.stopSubscription(subs[i], func() { r.OK(0) })
	<-subs[i].done
	return nil
}

// stopRecording stops one recording. Its subscription takes no new image, and closes after its other recordings.
func (s *Server) stopRecording(r control.Request) error {
	_, active, err := s.describe(r.RecordingID)
	if err != nil {
		return err
	} else if active == nil {
		r.OK(0)
		return nil
	}
	arrived := active.sub.stream.Arrived()
	s.mu.Lock()
	active.stopAt(arrived[active.image])
	s.withdraw(active.sub)
	r.OK(1)
	s.mu.Unlock()
	<-active.done
	return nil
}
