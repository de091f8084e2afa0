package control

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server/internal/channels"
)

// maxTokens limits a session's replay tokens that have yet to expire.
const maxTokens = 4096

// Session is one client's connection. Its methods are safe for any goroutine, and harmless once it has ended.
type Session struct {
	// Listing is set while a listing is being sent. A session has one at a time.
	Listing atomic.Bool

	listener *Listener
	id       int64
	image    *aeron.Image // of its requests
	life     context.Context
	abort    context.CancelCauseFunc
	inbox    inbox
	outbox   outbox
	active   atomic.Bool // it has logged in, and made its first request
	helpers  sync.WaitGroup

	// These are set during the login.
	principal string
	loginID   int64 // the correlation id that the login's answers carry
	counter   *aeron.Counter
	responses *aeron.ExclusivePublication

	mu     sync.Mutex
	tokens map[int64]token
}

// token lets a replay be asked for on another request stream, as a response channel needs.
type token struct {
	recordingID int64
	expires     time.Time
}

func newSession(l *Listener, img *aeron.Image) *Session {
	s := &Session{listener: l, id: l.NextID(), image: img, tokens: map[int64]token{}}
	s.life, s.abort = context.WithCancelCause(l.life)
	s.inbox.changed = make(chan struct{}, 1)
	s.outbox.life, s.outbox.timeout = s.life, l.cfg.Timeout
	s.outbox.fail = func(err error) {
		if err == errClientLeft {
			s.inbox.close()
		} else {
			s.abort(err)
		}
	}
	return s
}

func (s *Session) run(connect Request) {
	r, err := s.login(connect)
	s.listener.loginEnded(s)
	s.active.Store(err == nil)
	for ; err == nil; r, err = s.inbox.next(s.life) {
		if r.Template != codec.KeepAlive && r.Template != codec.ChallengeResponse {
			s.listener.cfg.Handle(r)
		}
	}
	s.end(err)
}

func (s *Session) end(cause error) {
	l, wasActive := s.listener, s.active.Swap(false)
	s.abort(cause)
	s.outbox.close()
	s.helpers.Wait()
	if s.responses != nil {
		channels.Revoke(s.responses)
	}
	if s.counter != nil {
		s.counter.Close()
	}
	l.forget(s)
	if errors.Is(cause, errClientLeft) || l.life.Err() != nil || l.cfg.Client.Err() != nil {
		return
	}
	l.cfg.Warn(fmt.Errorf("ended the control session of %s: %w", s.image.SourceIdentity(), cause))
	if wasActive {
		// This tells a client that reads no responses. Older drivers cannot do it, and then the client times out.
		_ = s.image.Reject(l.life, "the archive ended the control session: "+cause.Error())
	}
}

// Principal returns what Config.Authenticate returned.
func (s *Session) Principal() string { return s.principal }

// Go runs fn beside the session's requests. It is for Config.Handle. fn must return when its context ends.
func (s *Session) Go(fn func(context.Context)) { s.helpers.Go(func() { fn(s.life) }) }

// Send sends a response that is sure to fit. It never blocks.
func (s *Session) Send(r codec.Response) {
	r.ControlSessionID, r.Version = s.id, codec.ProtocolVersion
	_ = s.outbox.send(&r)
}

// SendPaced sends one of many responses, and waits until the client has room for it.
func (s *Session) SendPaced(r codec.Response) error {
	r.ControlSessionID, r.Version = s.id, codec.ProtocolVersion
	err := s.outbox.send(&r)
	s.outbox.flush()
	return errors.Join(err, s.life.Err())
}

// NewToken returns a replay token for a recording.
func (s *Session) NewToken(recordingID int64) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if len(s.tokens) >= maxTokens {
		maps.DeleteFunc(s.tokens, func(_ int64, t token) bool { return now.After(t.expires) })
	}
	if len(s.tokens) >= maxTokens {
		return 0, fmt.Errorf("the session has its limit of %d unused replay tokens", maxTokens)
	}
	var random [8]byte
	rand.Read(random[:])
	id := int64(binary.LittleEndian.Uint64(random[:]) >> 1)
	s.tokens[id] = token{recordingID, now.Add(s.listener.cfg.Timeout)}
	return id, nil
}

// redeem reports whether r is a replay request with a valid token, which it uses up.
func (s *Session) redeem(r Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, ok := s.tokens[r.Token]
	delete(s.tokens, r.Token)
	return ok && (r.Template == codec.Replay || r.Template == codec.BoundedReplay) &&
		t.recordingID == r.RecordingID && time.Now().Before(t.expires)
}
