package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aeron/aeron"
)

// liveRetryInterval is long because the driver notes each refusal in its error log.
const liveRetryInterval = 5 * time.Second

// errFeedEnded ends an attempt whose replay or live stream has reached its end, which is no failure.
var errFeedEnded = errors.New("the stream has ended")

// locate finds the recording, and the position to start from.
func (s *Subscription) locate(ctx context.Context) (err error) {
	archive := s.supervisor.archive
	if s.cfg.Name == "" {
		s.recording, err = archive.Recording(ctx, s.cfg.RecordingID)
	} else {
		s.recording, err = archive.RecordingByName(ctx, s.cfg.Name, s.cfg.StreamID)
	}
	if err != nil {
		return err
	}
	r := s.recording
	recorded, err := archive.RecordedPosition(ctx, r.ID)
	if err != nil {
		return err
	}
	position := s.cfg.Position
	switch {
	case position == FromStart:
		position = r.StartPosition
	case position == FromLive:
		position = recorded
	case r.ID != s.cfg.RecordingID:
		return fmt.Errorf("%w: %q is now recording %d, but the position was given with RecordingID %d", ErrHistoryLost, s.cfg.Name, r.ID, s.cfg.RecordingID)
	case position < r.StartPosition || position > recorded:
		return fmt.Errorf("%w: recording %d holds positions %d to %d, not %d", ErrHistoryLost, r.ID, r.StartPosition, recorded, position)
	}
	s.cfg.RecordingID, s.previous, s.scanned = r.ID, position, position
	s.position.Store(position)
	s.resume.Store(position)
	return nil
}

// follow replays from the position, joins the live stream if it can, and returns when either ends.
func (s *Subscription) follow(ctx context.Context) error {
	r, from, err := s.awaitMessages(ctx)
	if err != nil {
		return err
	}
	replay, err := s.supervisor.archive.Replay(ctx, ReplayConfig{RecordingID: r.ID, Position: from, Channel: s.cfg.ReplayChannel, StreamID: s.cfg.ReplayStreamID})
	if err != nil {
		return err
	}
	defer replay.Close()
	if joined := replay.image.JoinPosition(); joined != from {
		return fmt.Errorf("archive: the replay of recording %d was joined at %d instead of %d", r.ID, joined, from)
	}
	// Another session may have extended the recording meanwhile, and then the replay follows that one.
	if r, err = replay.client.Recording(ctx, r.ID); err != nil {
		return err
	}

	// The attempt ends with the archive and, until the switch to the live stream, with the replay.
	ctx, end := within(ctx, replay.client.life)
	defer end(nil)
	replaying, endReplay := context.WithCancelCause(ctx)
	defer endReplay(nil)
	go func() {
		select {
		case <-replay.Done():
			endReplay(endOf(replay.image))
		case <-replaying.Done():
		}
	}()
	f := &feed{image: replay.image, life: replaying, end: endReplay, read: from}
	f.reached.Store(from)
	s.supervisor.offer(f)
	defer s.supervisor.current.Store(nil)

	if s.cfg.LiveChannel != "" && r.Active() {
		live := &feed{live: true, life: ctx, end: end}
		err := s.merge(replaying, r, f, live)
		// The driver may refuse the live channel for a while, as when its port is taken. The replay serves meanwhile.
		if _, refused := errors.AsType[*aeron.DriverError](err); refused {
			s.supervisor.cfg.Logger.Warn("cannot subscribe to the live stream; replaying meanwhile", "channel", s.cfg.LiveChannel, "error", err)
			for refused && sleep(replaying, liveRetryInterval) == nil {
				err = s.merge(replaying, r, f, live)
				_, refused = errors.AsType[*aeron.DriverError](err)
			}
		}
		if err == nil {
			defer live.image.Subscription().Close()
			s.supervisor.offer(live)
			endReplay(nil)
			replay.Close() // a reader that waits on it moves to the live stream
			end(s.stayLive(ctx, r, live))
			return failure(context.Cause(ctx))
		}
		endReplay(err)
	}
	<-replaying.Done()
	err = failure(context.Cause(replaying))
	if err == nil && !r.Active() && replay.image.Position() >= r.StopPosition {
		s.exhausted = r
	}
	return err
}

// stayLive returns when the live feed ends. Until then it moves the feed's bound on whenever a message waits there.
func (s *Subscription) stayLive(ctx context.Context, r Recording, live *feed) error {
	quiet := func() bool {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		began := time.Now()
		return live.image.Subscription().WaitReadable(ctx) != nil || time.Since(began) > time.Millisecond
	}
	for live.recorded.awaitDemand(ctx) == nil {
		if bound := live.recorded.get(); live.image.Position() >= bound {
			recorded, err := s.supervisor.archive.awaitRecorded(ctx, r.ID, r.SessionID, bound, quiet)
			if errors.Is(err, errStopped) {
				return errFeedEnded // a replay has whatever more of this stream was recorded
			} else if err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			live.recorded.raise(recorded)
		}
	}
	return context.Cause(ctx)
}

func endOf(img *aeron.Image) error {
	if img.Reason() == aeron.ImageEndOfStream {
		return errFeedEnded
	}
	return fmt.Errorf("archive: the stream on %s ended: %v", img.Subscription().Channel(), img.Reason())
}

func failure(cause error) error {
	if cause == errFeedEnded {
		return nil
	}
	return cause
}

// awaitMessages waits until the recording is active or holds new messages, and returns it with the position to replay from.
func (s *Subscription) awaitMessages(ctx context.Context) (Recording, int64, error) {
	archive := s.supervisor.archive
	for pause := (backoff{}); ; {
		r, err := archive.Recording(ctx, s.cfg.RecordingID)
		if err != nil {
			return r, 0, err
		}
		from, position := s.resume.Load(), s.Position()
		if from < r.StartPosition {
			from = position
		}
		switch {
		case r.InitialTermID != s.recording.InitialTermID || r.StreamID != s.recording.StreamID:
			return r, 0, fmt.Errorf("%w: recording %d is now of another stream", ErrHistoryLost, r.ID)
		case position < r.StartPosition:
			return r, 0, fmt.Errorf("%w: recording %d now starts at %d, past position %d", ErrHistoryLost, r.ID, r.StartPosition, position)
		case !r.Active() && r.StopPosition < position:
			return r, 0, fmt.Errorf("%w: recording %d now ends at %d, short of position %d", ErrHistoryLost, r.ID, r.StopPosition, position)
		case r.Active():
			recorded, err := archive.RecordedPosition(ctx, r.ID)
			if err == nil && recorded < position {
				err = fmt.Errorf("%w: recording %d is now at %d, short of position %d", ErrHistoryLost, r.ID, recorded, position)
			}
			return r, from, err
		case r.StopPosition > position && r != s.exhausted:
			return r, from, nil
		}
		if err := pause.sleep(ctx); err != nil {
			return r, 0, err
		}
	}
}

// merge waits until the replay has nearly caught up, subscribes to the live stream, and
// makes that the image of live. It returns once the replay has delivered all that comes before it.
func (s *Subscription) merge(ctx context.Context, r Recording, replay, live *feed) error {
	// The live subscription holds the publisher back until it is read, so it is added only near the end.
	for pause := (backoff{}); ; {
		recorded, err := s.supervisor.archive.RecordedPosition(ctx, r.ID)
		if err != nil {
			return err
		}
		if recorded-s.Position() <= int64(r.TermLength/4) {
			break
		}
		if err := pause.sleep(ctx); err != nil {
			return err
		}
	}
	images := make(chan *aeron.Image, 1)
	sub, err := s.supervisor.driver.AddSubscriptionWith(ctx, s.live.WithSessionID(r.SessionID).String(), r.StreamID, aeron.SubscriptionConfig{
		OnAvailableImage: func(img *aeron.Image) {
			select {
			case images <- img:
			default:
			}
		},
		OnUnavailableImage: func(img *aeron.Image) { live.end(endOf(img)) },
	})
	if err != nil {
		return err
	}
	select {
	case live.image = <-images:
		err = s.meet(ctx, r, replay, live)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		sub.Close()
	} else {
		live.recorded = newWatermark()
		live.recorded.raise(live.read)
		live.recorded.counter.Store(s.supervisor.archive.positionCounter(r.ID, r.SessionID))
	}
	return err
}

// meet waits until the replay has reached the start of the live feed.
func (s *Subscription) meet(ctx context.Context, r Recording, replay, live *feed) error {
	if live.image.InitialTermID() != r.InitialTermID {
		return fmt.Errorf("archive: session %d of %s is not the stream of recording %d", r.SessionID, s.cfg.LiveChannel, r.ID)
	}
	start, delivered, skipped := live.image.JoinPosition(), s.Position(), false
	for pause := (backoff{}); ; {
		if live.read = replay.reached.Load(); live.read >= max(start, delivered) {
			return nil
		}
		if !skipped {
			// The live stream may start inside a message that is longer than the sender's window. The archive
			// cannot get the rest while this image is unread, so read it up to the end of a whole message.
			var m aeron.Message
			before := live.image.Position()
			switch ok, err := live.image.Subscription().TryReceive(&m); {
			case err != nil:
				return err
			case ok:
				start, skipped = m.Position, true
			case live.image.Position() > before:
				pause = backoff{}
			}
		}
		if err := pause.sleep(ctx); err != nil {
			return err
		}
	}
}
