package aeron

import (
	"context"
	"iter"
	"math"
	"slices"
	"sync/atomic"

	"github.com/aeron/aeron/internal/client"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/park"
	"github.com/aeron/aeron/internal/shm"
	"github.com/aeron/aeron/internal/uri"
)

// Subscription receives a stream from any number of publishers, each of which
// it sees as an [Image]. Messages of one image arrive in order.
//
// Its methods are safe for any goroutines. Each fragment goes to just one of
// them, and an image is read by one at a time.
type Subscription struct {
	images  atomic.Pointer[[]*Image]      // copied on write
	lone    atomic.Pointer[logbuf.Reader] // the reader of the only image, for the fast path; otherwise nil
	next    shm.Word64                    // the image to read first; only a hint
	stopped atomic.Pointer[error]
	gaps    gaps

	record client.Subscription
	channel
	cfg  SubscriptionConfig
	data park.Queue

	watchers    watchers
	interrupted atomic.Bool // its error ended the last Consume
}

// SubscriptionConfig holds a subscription's callbacks. [Config] says how they are run.
type SubscriptionConfig struct {
	// OnAvailableImage is told of each image, which may be being read already.
	OnAvailableImage func(*Image)
	// OnUnavailableImage is told when an image ends. [Image.Reason] says why.
	OnUnavailableImage func(*Image)
}

// AddSubscription adds a [Subscription].
func (c *Client) AddSubscription(ctx context.Context, channel string, streamID int32) (*Subscription, error) {
	return c.AddSubscriptionWith(ctx, channel, streamID, SubscriptionConfig{})
}

// AddSubscriptionWith is AddSubscription with callbacks.
func (c *Client) AddSubscriptionWith(ctx context.Context, channel string, streamID int32, cfg SubscriptionConfig) (*Subscription, error) {
	return await(ctx, func() *Pending[*Subscription] { return c.AsyncAddSubscriptionWith(channel, streamID, cfg) })
}

// AsyncAddSubscription is AddSubscription without the wait.
func (c *Client) AsyncAddSubscription(channel string, streamID int32) *Pending[*Subscription] {
	return c.AsyncAddSubscriptionWith(channel, streamID, SubscriptionConfig{})
}

// AsyncAddSubscriptionWith is AddSubscriptionWith without the wait.
func (c *Client) AsyncAddSubscriptionWith(channel string, streamID int32, cfg SubscriptionConfig) *Pending[*Subscription] {
	s := &Subscription{cfg: cfg}
	s.handle = s
	s.data.Init(c.conductor.Waiters(), 0)
	s.setImages(nil)
	return add(c, s, &s.channel, "a subscription", channel, streamID, func(clean string) *client.Request {
		s.data.Remote = s.uri.Media == uri.UDP
		return c.conductor.AddSubscription(&s.record, clean, streamID, subscriber{s})
	})
}

// Poll passes up to limit fragments to handler and returns how many. It never
// blocks or allocates. It starts with another image each time, so that none is
// starved. A message longer than a frame comes in fragments: see
// [FragmentAssembler].
//
// After [ErrDriverLost], Poll delivers what has already arrived and then fails.
// If handler panics, its fragment counts as consumed.
func (s *Subscription) Poll(handler FragmentHandler, limit int) (int, error) {
	if r := s.lone.Load(); r != nil && r.Ready() {
		// The reader does not move past the cause of any other error, so the general path meets it again.
		if n, err := logbuf.Poll[Header, Action](r, logbuf.As[Header](&r.Frame), handler, nil, limit, math.MaxInt64); err == ErrOverwritten {
			return n, err
		} else if n > 0 {
			return n, nil
		}
	}
	return s.poll(handler, nil, limit)
}

// ControlledPoll is Poll with a handler that decides what becomes of each fragment.
func (s *Subscription) ControlledPoll(handler ControlledFragmentHandler, limit int) (int, error) {
	return s.poll(nil, handler, limit)
}

func (s *Subscription) poll(plain FragmentHandler, controlled ControlledFragmentHandler, limit int) (n int, err error) {
	images := *s.images.Load()
	for i, left := s.first(len(images)), len(images); left > 0 && n < limit; i, left = following(i, len(images)), left-1 {
		if img := images[i]; img.reader.Ready() {
			read, failure := img.read(plain, controlled, limit-n, math.MaxInt64)
			if n += read; failure != nil {
				err = img.explain(failure, err)
			}
		}
	}
	if n == 0 && err == nil && s.stopped.Load() != nil {
		err = s.exhausted()
	}
	return n, err
}

// BlockPoll passes handler one run of whole frames, of at most limit bytes, from
// each image that has any, and returns the bytes passed. See [Image.BlockPoll].
func (s *Subscription) BlockPoll(handler BlockHandler, limit int) (n int, err error) {
	for _, img := range *s.images.Load() {
		if img.reader.Ready() {
			read, failure := img.reader.BlockPoll(handler, limit)
			n, err = n+read, img.explain(failure, err)
		}
	}
	if n == 0 && err == nil {
		err = s.exhausted()
	}
	return n, err
}

// first returns the index of the image whose turn it is to be read first.
func (s *Subscription) first(images int) int {
	if images < 2 {
		return 0
	}
	i := following(int(s.next.Load()), images)
	s.next.Store(int64(i))
	return i
}

func following(i, n int) int {
	if i+1 >= n {
		return 0
	}
	return i + 1
}

// exhausted returns why the subscription has stopped, once nothing is left to read.
func (s *Subscription) exhausted() error {
	if err := s.Err(); err != nil && !s.ready() {
		return err
	}
	return nil
}

func (s *Subscription) ready() bool {
	return slices.ContainsFunc(*s.images.Load(), (*Image).readable)
}

func (s *Subscription) setImages(images []*Image) {
	var lone *logbuf.Reader
	if len(images) == 1 {
		lone = images[0].reader
	}
	s.images.Store(&images)
	s.lone.Store(lone)
}

// Images yields the images that the subscription has at the time of the call.
func (s *Subscription) Images() iter.Seq[*Image] { return slices.Values(*s.images.Load()) }

// ImageCount returns the number of images.
func (s *Subscription) ImageCount() int { return len(*s.images.Load()) }

// ImageBySessionID returns the image of a session, or nil.
func (s *Subscription) ImageBySessionID(sessionID int32) *Image {
	for img := range s.Images() {
		if img.SessionID() == sessionID {
			return img
		}
	}
	return nil
}

// IsConnected reports whether the subscription has a publisher.
func (s *Subscription) IsConnected() bool { return s.ImageCount() > 0 && s.Err() == nil }

// ResolvedEndpoint returns the channel's endpoint with the port that it is bound
// to, which is how to tell publishers of port 0. It is "" if there is none.
func (s *Subscription) ResolvedEndpoint() string {
	endpoint, err := uri.ParseAddress(s.uri.Get("endpoint"))
	addresses := s.LocalAddresses()
	if err != nil || len(addresses) == 0 {
		return ""
	}
	if bound, err := uri.ParseAddress(addresses[0]); err == nil && endpoint.Port == 0 {
		endpoint.Port = bound.Port
	}
	return endpoint.String()
}

// RegistrationID returns the subscription's id in the driver.
func (s *Subscription) RegistrationID() int64 { return s.record.ID }

// Err returns nil, or why the subscription has stopped.
func (s *Subscription) Err() error {
	if err := s.stopped.Load(); err != nil {
		return *err
	}
	return nil
}

// Close removes the subscription. A handler that is running keeps its bytes
// until it returns, and gets no more.
func (s *Subscription) Close() error {
	s.record.Close()
	return nil
}

func (s *Subscription) destination(add bool) command.Command {
	cmd := command.Command{Type: command.RemoveRcvDestination, RegistrationID: s.record.ID}
	if add {
		cmd.Type = command.AddRcvDestination
	}
	return cmd
}

func (s *Subscription) untethered() bool { return s.uri.Get("tether") == "false" }

func (s *Subscription) statusID() int32 { return s.record.StatusID }
