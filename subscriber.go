package aeron

import (
	"errors"
	"slices"

	"github.com/aeron/aeron/internal/client"
)

// subscriber takes the conductor's events for a Subscription. It keeps the list of images and
// queues the program's callbacks. It is a separate type so that these methods are not public.
type subscriber struct{ *Subscription }

// Notify implements client.Sleeper.
func (s subscriber) Notify() {
	s.data.Notify()
	s.watchers.notify()
}

// ImageAdded implements client.Subscriber.
func (s subscriber) ImageAdded(record *client.Image) {
	img := &Image{reader: record.Reader, record: record, subscription: s.Subscription}
	record.Handle = img
	s.gaps.joined(img) // first, so that a gap is reported ahead of what follows it
	// Readers hold shorter slices of the same array, so appending disturbs none.
	s.setImages(append(*s.images.Load(), img))
	s.announce(s.cfg.OnAvailableImage, img)
}

// ImageMissed implements client.Subscriber.
func (s subscriber) ImageMissed(sessionID int32) { s.gaps.missed(sessionID) }

// ImageEnded implements client.Subscriber.
func (s subscriber) ImageEnded(record *client.Image, cause error) {
	img := record.Handle.(*Image)
	img.end(cause)
	if cause == nil {
		s.setImages(slices.DeleteFunc(slices.Clone(*s.images.Load()), func(other *Image) bool { return other == img }))
		s.gaps.left(img)
	}
	s.announce(s.cfg.OnUnavailableImage, img)
}

// ImageFinished implements client.Subscriber.
func (s subscriber) ImageFinished(record *client.Image) { s.gaps.finished(record.Handle.(*Image)) }

// Stopped implements client.Subscriber.
func (s subscriber) Stopped(err error) {
	s.stopped.CompareAndSwap(nil, &err)
	if !errors.Is(err, ErrDriverLost) {
		s.setImages(nil)
	}
	s.gaps.stop()
}

func (s subscriber) announce(callback func(*Image), img *Image) {
	if callback != nil {
		s.client.conductor.Callback(func() { callback(img) })
	}
}
