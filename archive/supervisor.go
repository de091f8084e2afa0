package archive

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron"
)

// supervisor keeps a stream open across restarts of the archive and the driver. It makes one attempt after another
// on a goroutine of its own, and each offers a stream, of type S, to the goroutines that send or receive.
type supervisor[S any] struct {
	driverConfig aeron.Config
	cfg          Config

	// Only the supervisor's goroutine uses these, once it has started.
	driver  *aeron.Client
	archive *Client

	life     context.Context // ends, with the cause, when the supervisor is closed or gives up
	stop     context.CancelCauseFunc
	stopped  chan struct{} // closed once the connections have been released
	current  atomic.Pointer[S]
	latest   atomic.Pointer[Client] // archive, for other goroutines; it may have stopped
	position func() int64           // how far the stream has got

	mu      sync.Mutex
	offered chan struct{} // closed and replaced when current is set
	failure error         // why the latest attempt ended
	streak  streak
}

// streak is a run of refusals, between which the stream has not moved.
type streak struct {
	count       int
	position    int64
	first, last time.Time
}

func (s *supervisor[S]) init(driver aeron.Config, cfg Config, position func() int64) {
	driver.UseInvoker = false // the program has no way to run this client's duty cycle
	s.driverConfig, s.cfg, s.position = driver, cfg.withDefaults(), position
	s.life, s.stop = context.WithCancelCause(context.Background())
	s.stopped, s.offered = make(chan struct{}), make(chan struct{})
	onError := s.cfg.OnError
	s.cfg.OnError = func(err *Error) {
		s.refused(err)
		onError(err)
	}
}

// start connects and runs first, whose failure is final. It then repeats attempt in the background, until the supervisor stops.
func (s *supervisor[S]) start(ctx context.Context, first, attempt func(context.Context) error) error {
	err := s.connect(ctx, s.cfg.Timeout)
	if err == nil {
		err = first(ctx)
	}
	if err != nil {
		s.stop(err)
		s.disconnect()
		return err
	}
	go s.run(attempt)
	return nil
}

func (s *supervisor[S]) run(attempt func(context.Context) error) {
	defer close(s.stopped)
	defer s.disconnect()
	var pause backoff
	// An archive that is shutting down may take a request to connect and never answer, so the first tries are short.
	const leastPatience = time.Second
	for patience := leastPatience; s.life.Err() == nil; {
		began := time.Now()
		err := s.connect(s.life, patience)
		if patience = min(2*patience, s.cfg.Timeout); err == nil {
			patience, err = leastPatience, attempt(s.life)
		}
		if err != nil && s.life.Err() == nil {
			s.failed(err)
		}
		if time.Since(began) > time.Second {
			pause = backoff{}
		}
		_ = pause.sleep(s.life) // the loop's condition sees its error
	}
}

// connect replaces the clients that have stopped.
func (s *supervisor[S]) connect(ctx context.Context, patience time.Duration) (err error) {
	if s.driver == nil || s.driver.Err() != nil {
		s.disconnect()
		if s.driver, err = aeron.Connect(ctx, s.driverConfig); err != nil {
			return err
		}
	}
	if s.archive == nil || s.archive.Err() != nil {
		ctx, cancel := context.WithTimeoutCause(ctx, patience, ErrNoReply)
		defer cancel()
		if s.archive, err = Connect(ctx, s.driver, s.cfg); err == nil {
			s.latest.Store(s.archive)
		}
	}
	return err
}

func (s *supervisor[S]) disconnect() {
	if s.archive != nil {
		s.archive.Close()
	}
	if s.driver != nil {
		s.driver.Close()
	}
	s.driver, s.archive = nil, nil
}

// failed decides what follows an attempt that failed.
func (s *supervisor[S]) failed(err error) {
	if errors.Is(err, ErrHistoryLost) || errors.Is(err, CodeUnknownRecording) {
		s.stop(err)
		return
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		s.refused(refusal)
	} else if errors.Is(err, ErrNoReply) && s.archive != nil {
		s.archive.Close()
	}
	s.mu.Lock()
	repeated := s.failure != nil && s.failure.Error() == err.Error()
	s.failure = err
	s.mu.Unlock()
	if !repeated {
		s.cfg.Logger.Warn("a recorded stream was interrupted; trying again", "error", err)
	}
}

// refused gives up once the archive has kept refusing for the timeout. A single
// refusal may only mean that the recording changed between two requests.
func (s *supervisor[S]) refused(err *Error) {
	if err.Code == CodeMaxReplays {
		return // a place comes free when another replay ends
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now, position := time.Now(), s.position()
	if position != s.streak.position || now.Sub(s.streak.last) > 2*s.cfg.Timeout+time.Second {
		s.streak = streak{position: position, first: now}
	}
	s.streak.last = now
	if s.streak.count++; s.streak.count >= 5 && now.Sub(s.streak.first) > s.cfg.Timeout {
		s.stop(err)
	}
}

// offer makes a stream the current one.
func (s *supervisor[S]) offer(stream *S) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.Store(stream)
	close(s.offered)
	s.offered, s.failure = make(chan struct{}), nil
}

// withdraw stops offering a stream, if it is still the current one.
func (s *supervisor[S]) withdraw(stream *S) { s.current.CompareAndSwap(stream, nil) }

// await waits for a stream. If ctx ends first, the error also says why there is none.
func (s *supervisor[S]) await(ctx context.Context) (*S, error) {
	for {
		if s.life.Err() != nil || ctx.Err() != nil {
			return nil, s.explain(cmp.Or(s.err(), ctx.Err()))
		}
		if stream := s.current.Load(); stream != nil {
			return stream, nil
		}
		s.mu.Lock()
		offered, none := s.offered, s.current.Load() == nil
		s.mu.Unlock()
		if none {
			select {
			case <-offered:
			case <-ctx.Done():
			case <-s.life.Done():
			}
		}
	}
}

func (s *supervisor[S]) explain(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil || s.life.Err() != nil {
		return err
	}
	return errors.Join(err, s.failure)
}

func (s *supervisor[S]) err() error {
	if s.life.Err() == nil {
		return nil
	}
	return context.Cause(s.life)
}

func (s *supervisor[S]) close() {
	s.stop(aeron.ErrClosed)
	<-s.stopped
}
