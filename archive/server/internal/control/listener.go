// Package control serves an archive's control sessions: it reads requests, logs clients in, and carries the answers back.
// Each session has a goroutine and queues of its own, so a slow or hostile client holds up no other.
package control

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
)

const (
	// MaxRequestLength is the length of the longest request. A longer one is dropped.
	MaxRequestLength = 64 << 10
	// maxSessions limits the sessions of all clients, and maxLogins those of one request stream that have yet to log in.
	maxSessions, maxLogins = 4096, 64
	// fragmentLimit is how much is read from one request stream before the others have their turn.
	fragmentLimit = 16
)

// Config connects a [Listener] to its archive.
type Config struct {
	Client    *aeron.Client
	ArchiveID int64
	// TermLength and MTU are those of a response stream whose channel does not say.
	TermLength, MTU int
	// Timeout is how long a client may take to log in, or to make room for a response.
	Timeout time.Duration
	// Sessions counts the open sessions.
	Sessions *aeron.Counter

	// Authenticate judges a login, and returns the principal. It may call [Session.Challenge].
	Authenticate func(ctx context.Context, s *Session, connect Request) (principal string, err error)
	// Handle carries out a request. It is called on the session's goroutine, in the order of the requests.
	Handle func(Request)
	// Warn is told of clients that misbehave.
	Warn func(error)
}

// Listener holds the sessions of an archive's request streams. Its methods are safe for any goroutine.
type Listener struct {
	cfg     Config
	life    context.Context
	lastID  atomic.Int64
	running sync.WaitGroup

	mu       sync.Mutex
	sessions map[int64]*Session
	logins   map[*aeron.Image]int
}

// NewListener returns a listener that serves until ctx ends.
func NewListener(ctx context.Context, cfg Config) *Listener {
	l := &Listener{cfg: cfg, life: ctx, sessions: map[int64]*Session{}, logins: map[*aeron.Image]int{}}
	l.lastID.Store(int64(rand.Int32())) // so that a client of an earlier run is not mistaken for one of this
	return l
}

// NextID returns a number that no session has. Replications take their ids from here too.
func (l *Listener) NextID() int64 { return l.lastID.Add(1) }

// Listen serves a request stream, and returns its subscription.
func (l *Listener) Listen(ctx context.Context, channel string, streamID int32) (*aeron.Subscription, error) {
	requests, err := l.cfg.Client.AddSubscriptionWith(ctx, channel, streamID, aeron.SubscriptionConfig{
		OnUnavailableImage: func(img *aeron.Image) {
			for _, s := range l.snapshot() {
				if s.image == img {
					s.inbox.close()
				}
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("listening on %s: %w", channel, err)
	}
	l.running.Go(func() {
		defer requests.Close()
		l.read(requests)
	})
	return requests, nil
}

// Wait waits for all goroutines to return, which they do when the listener's context ends.
func (l *Listener) Wait() { l.running.Wait() }

// Ping sends every session a sign of life, and ends those whose client has gone.
func (l *Listener) Ping() {
	for _, s := range l.snapshot() {
		if s.image.IsClosed() {
			s.inbox.close()
		} else if s.active.Load() && s.outbox.empty() {
			s.Send(codec.Response{Template: codec.Ping})
		}
	}
}

func (l *Listener) snapshot() []*Session {
	l.mu.Lock()
	defer l.mu.Unlock()
	sessions := make([]*Session, 0, len(l.sessions))
	for _, s := range l.sessions {
		sessions = append(sessions, s)
	}
	return sessions
}

func (l *Listener) read(requests *aeron.Subscription) {
	var img *aeron.Image
	route := func(data []byte, _ *aeron.Header) error { //nolint:unparam // TryConsume takes a handler that can fail
		if err := l.route(img, data); err != nil {
			l.cfg.Warn(fmt.Errorf("dropped a request from %s: %w", img.SourceIdentity(), err))
		}
		return nil
	}
	for l.life.Err() == nil && requests.WaitReadable(l.life) == nil {
		for img = range requests.Images() {
			if _, err := img.TryConsume(route, math.MaxInt64, fragmentLimit); errors.Is(err, aeron.ErrDamagedLog) {
				l.cfg.Warn(fmt.Errorf("the request stream from %s: %w", img.SourceIdentity(), err))
				_ = img.Reject(l.life, "the request stream is damaged")
				time.Sleep(10 * time.Millisecond) // the image looks readable until the driver has dropped it
			}
		}
	}
}

// route passes a request to its session.
func (l *Listener) route(img *aeron.Image, data []byte) error {
	if len(data) > MaxRequestLength {
		return fmt.Errorf("it is over the limit of %d bytes", MaxRequestLength)
	}
	decoded, err := codec.DecodeRequest(data)
	if errors.Is(err, codec.ErrUnknown) {
		return nil // from a newer client, or for another program on the same stream
	} else if err != nil {
		return err
	}
	r := Request{Request: decoded, Image: img}
	if r.Template == codec.Connect || r.Template == codec.AuthConnect {
		return l.open(r)
	}
	l.mu.Lock()
	r.Session = l.sessions[r.ControlSessionID]
	l.mu.Unlock()
	switch {
	case r.Session == nil && r.Template == codec.CloseSession:
		return nil
	case r.Session == nil:
		return errors.New("its control session is unknown")
	case r.Session.image != img && !r.Session.redeem(r):
		// Session ids are easy to guess, so an id alone proves nothing.
		return errors.New("its control session belongs to another stream, and it has no valid replay token")
	case r.Template == codec.CloseSession:
		r.Session.inbox.close()
	case !r.Session.inbox.push(r, len(data)):
		r.Session.abort(fmt.Errorf("it has more than %d MiB of requests waiting", queueLimit>>20))
	}
	return nil
}

func (l *Listener) open(connect Request) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.sessions) >= maxSessions {
		return fmt.Errorf("the archive has its limit of %d control sessions", maxSessions)
	}
	if l.logins[connect.Image] >= maxLogins {
		return fmt.Errorf("its stream has %d logins under way", maxLogins)
	}
	s := newSession(l, connect.Image)
	connect.Session, l.sessions[s.id] = s, s
	l.logins[s.image]++
	l.cfg.Sessions.Add(1)
	l.running.Go(func() { s.run(connect) })
	return nil
}

func (l *Listener) loginEnded(s *Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.logins[s.image]--; l.logins[s.image] == 0 {
		delete(l.logins, s.image)
	}
}

func (l *Listener) forget(s *Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sessions, s.id)
	l.cfg.Sessions.Add(-1)
}
