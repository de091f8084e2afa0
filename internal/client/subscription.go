package client

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/park"
)

// Subscriber is the handle behind a subscription. All its methods except Notify
// are called under the conductor's lock.
type Subscriber interface {
	Sleeper
	// ImageAdded says that an image is ready to read.
	ImageAdded(*Image)
	// ImageMissed says that an image came and went before it could be opened.
	ImageMissed(sessionID int32)
	// ImageEnded says that the driver has withdrawn an image or, with the cause,
	// that the subscription has stopped. The log is still mapped.
	ImageEnded(img *Image, cause error)
	// ImageFinished says that an image's reader has stopped for good.
	ImageFinished(*Image)
	// Stopped says that no more images will come. After ErrDriverLost the existing
	// images can be read to their end, and Stopped is called again on Close.
	Stopped(error)
}

// Subscription is the conductor's record of a subscription. Its fields are set
// when the add succeeds.
type Subscription struct {
	ID       int64
	StatusID int32

	c      *Conductor
	handle Subscriber
	images map[int64]*Image
}

// Image is one publisher's stream, as one subscription sees it.
type Image struct {
	Reader     *logbuf.Reader
	ID         int64
	PositionID int32
	Source     string
	Handle     any        // for the Subscriber's own use
	Data       park.Queue // for goroutines that wait on this image alone

	subscription *Subscription
	ended        bool
}

// AddSubscription asks for a subscription, to be recorded in s.
func (c *Conductor) AddSubscription(s *Subscription, channel string, streamID int32, handle Subscriber) *Request {
	cmd := command.Command{Type: command.AddSubscription, Channel: channel, StreamID: streamID}
	return c.request(cmd, func(e *command.Event, _ clock.Now) error {
		*s = Subscription{ID: e.CorrelationID, StatusID: e.StatusCounterID, c: c, handle: handle, images: map[int64]*Image{}}
		c.subscriptions[s.ID] = s
		return nil
	})
}

// Close removes the subscription, once its handlers have returned.
func (s *Subscription) Close() {
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.subscriptions[s.ID] == s {
		s.stop(ErrClosed, c.cfg.Clock.Now())
		if len(c.releases) > 0 {
			c.resume()
		}
	}
}

func (s *Subscription) stop(err error, now clock.Now) {
	c := s.c
	s.handle.Stopped(err)
	defer s.handle.Notify()
	if errors.Is(err, ErrDriverLost) {
		for _, img := range s.images {
			img.end(err)
		}
		return
	}
	delete(c.subscriptions, s.ID)
	// The driver frees the counters, and lets publishers overwrite the bytes, as
	// soon as it gets the removal. So that is sent only after the last handler has returned.
	reading := 1
	finished := func() {
		if reading--; reading == 0 {
			c.remove(command.RemoveSubscription, s.ID, false)
		}
	}
	for id, img := range s.images {
		reading++
		s.dropImage(id, err, now)
		c.afterRead(now, img.Reader, finished)
	}
	finished()
}

func (s *Subscription) addImage(e *command.Event, now clock.Now) {
	if s.images[e.RegistrationID] != nil {
		return
	}
	img, err := s.openImage(e)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.handle.ImageMissed(e.SessionID)
		s.handle.Notify()
	case err != nil:
		// Carrying on would hold the publisher back for ever, and hide its messages.
		s.stop(fmt.Errorf("%w: cannot read session %d: %w", ErrClosed, e.SessionID, err), now)
	default:
		s.images[img.ID] = img
		s.handle.ImageAdded(img)
		s.handle.Notify()
	}
}

func (s *Subscription) openImage(e *command.Event) (*Image, error) {
	c := s.c
	img := &Image{ID: e.RegistrationID, PositionID: e.CounterID, Source: e.Source, subscription: s}
	img.Data.Init(&c.waiters, 0)
	img.Data.Brisk = true // a cluster commits only what its archive has read of a Java publisher's log
	l, err := c.logs.acquire(img.ID, e.LogPath, img, c.cfg.PreTouch)
	if err != nil {
		return nil, err
	}
	if !img.Held() {
		err = fs.ErrNotExist
	} else if img.Reader, err = logbuf.NewReader(l, c.counterValues(), img.PositionID, c.ringer); err == nil {
		return img, nil
	}
	return nil, errors.Join(err, c.logs.release(img.ID, img))
}

func (s *Subscription) dropImage(id int64, cause error, now clock.Now) {
	img := s.images[id]
	if img == nil {
		return
	}
	delete(s.images, id)
	img.Reader.Stop()
	img.end(cause)
	s.c.afterRead(now, img.Reader, func() {
		s.handle.ImageFinished(img)
		s.handle.Notify()
		s.c.report(s.c.logs.release(id, img))
	})
}

func (img *Image) end(cause error) {
	if !img.ended {
		img.ended = true
		img.subscription.handle.ImageEnded(img, cause)
		img.Data.Notify()
	}
}

// Notify implements Sleeper.
func (img *Image) Notify() {
	img.subscription.handle.Notify()
	img.Data.Notify()
}

// Held reports whether the driver still keeps the image's position counter.
func (img *Image) Held() bool {
	s := img.subscription
	return s.c.file.Counters.Is(img.PositionID, counters.TypeSubscriberPosition, s.ID)
}
