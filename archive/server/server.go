// Package server is an Aeron Archive: it records streams to disk, and replays them on request. Run one
// inside a program with [Launch], or with the command "aeron archive serve". It is a client of a driver.
// Package archive is its client; upstream's Java and C clients work with it too.
package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/server/internal/control"
	"github.com/aeron/aeron/archive/server/internal/store"
	"github.com/aeron/aeron/internal/markfile"
)

// checkInterval is the period of the checks for which Aeron has no wake-up, such as that a waiting replay has lost its subscriber.
const checkInterval = 250 * time.Millisecond

// idlePoll keeps an idle archive below 1% of a core beside upstream's clients, which cannot wake it.
const idlePoll = 20 * time.Millisecond

var errStopping = errors.New("the archive is stopping")

// Server is a running archive. Its methods are safe for any goroutine.
//
// Each control session, recording and replay has a goroutine, which sleeps until Aeron or the store wakes it.
type Server struct {
	cfg      Config
	id       int64
	client   *aeron.Client
	mark     *markfile.File
	store    *store.Store
	counters counterSet
	warnings warnings
	listener *control.Listener
	events   *events // nil unless they are published

	controlChannel atomic.Value // a string, set while requests may already be served

	life     context.Context // ends once the recordings have stopped
	stop     context.CancelFunc
	closing  chan struct{}
	once     sync.Once
	done     chan struct{}
	err      error
	running  sync.WaitGroup // the goroutines that end with life
	writing  sync.WaitGroup // the recorders
	awaiting atomic.Int64   // requests that wait for a position

	// opening is held for reading from when the store makes a recording active until that is in recorders.
	opening sync.RWMutex

	// mu also orders the answers and signals of a recording. It is never held while waiting for the disk or the driver.
	mu            sync.Mutex
	stopping      bool
	subscriptions map[string]*subscription   // by key
	streams       map[*subscription]struct{} // those that are open, including the withdrawn that still record
	recorders     map[int64]*recorder        // by recording id
	replays       map[*replay]struct{}
	replicas      map[int64]*replica // by replication id
	lastReplay    int32
}

// Launch starts an archive. Clients can connect when it returns. ctx bounds only the start.
func Launch(ctx context.Context, cfg Config) (*Server, error) {
	cfg, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	s := &Server{
		cfg: cfg, closing: make(chan struct{}), done: make(chan struct{}),
		subscriptions: map[string]*subscription{}, streams: map[*subscription]struct{}{},
		recorders: map[int64]*recorder{}, replays: map[*replay]struct{}{}, replicas: map[int64]*replica{},
	}
	s.client, err = aeron.Connect(ctx, aeron.Config{
		Dir: cfg.DriverDir, ClientName: "archive", DriverTimeout: cfg.DriverTimeout, IdlePoll: idlePoll, Logger: cfg.Logger,
	})
	if err != nil {
		return nil, fmt.Errorf("archive: %w", err)
	}
	s.life, s.stop = context.WithCancel(context.Background())
	if err := s.start(ctx); err != nil {
		return nil, fmt.Errorf("archive: %w", errors.Join(err, s.shutDown()))
	}
	go s.supervise()
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	if s.id = s.client.NextCorrelationID(); s.cfg.ID != nil {
		s.id = *s.cfg.ID
	}
	if err := s.addCounters(ctx); err != nil {
		return err
	}
	if err := s.openDir(); err != nil {
		return err
	}
	if s.cfg.RecordingEventsChannel != "" {
		if s.events, err = openEvents(ctx, s.client, s.cfg.RecordingEventsChannel, s.cfg.RecordingEventsStreamID); err != nil {
			return err
		}
		s.running.Go(func() { s.events.publish(s.life, s.cfg.ConnectTimeout) })
	}
	s.listener = control.NewListener(s.life, control.Config{
		Client: s.client, ArchiveID: s.id, TermLength: s.cfg.ControlTermLength, MTU: s.cfg.ControlMTU, Timeout: s.cfg.ConnectTimeout,
		Sessions: s.counters.sessions, Authenticate: s.authenticate, Handle: s.handle, Warn: s.warn,
	})
	if s.cfg.ControlChannel != "" {
		requests, err := s.listener.Listen(ctx, s.cfg.ControlChannel, s.cfg.ControlStreamID)
		if err != nil {
			return err
		}
		s.controlChannel.Store(boundChannel(s.cfg.ControlChannel, requests))
	}
	_, err = s.listener.Listen(ctx, s.cfg.LocalControlChannel, s.cfg.LocalControlStreamID)
	return err
}

func (s *Server) openDir() (err error) {
	if s.mark, err = s.createMark(); err != nil {
		return err
	}
	cfg := &s.cfg
	s.store, err = store.Open(store.Options{
		Dir: cfg.Dir, DeleteOnStart: cfg.DeleteDirOnStart, Sync: storeSyncLevels[cfg.Sync], SegmentLength: cfg.SegmentLength,
		Checksum: storeChecksums[cfg.Checksum], ForeignChecksum: storeChecksums[cfg.ReplayChecksum],
		MaxAge: cfg.MaxAge, MaxBytes: cfg.MaxBytes, OnError: s.report, OnWrite: s.counters.writes.add,
	})
	if err != nil {
		return err
	}
	s.showFreeSpace()
	return s.linkMark()
}

// boundChannel returns a channel with the port that its subscription is bound to in place of port 0.
func boundChannel(channel string, sub *aeron.Subscription) string {
	uri, err := aeron.ParseChannelURI(channel)
	if bound := sub.ResolvedEndpoint(); err == nil && bound != "" && bound != uri.Get("endpoint") {
		return uri.WithEndpoint(bound).String()
	}
	return channel
}

// supervise does the periodic work until the archive is closed or loses its driver, and then stops it.
func (s *Server) supervise() {
	pings, checks := time.NewTicker(s.cfg.PingInterval), time.NewTicker(checkInterval)
	defer pings.Stop()
	defer checks.Stop()
	for running := true; running; {
		select {
		case <-pings.C:
			s.listener.Ping()
		case now := <-checks.C:
			s.mark.Touch(now)
			s.dropAbandonedReplays()
			s.showFreeSpace()
		case <-s.client.Done():
			if running = false; !errors.Is(s.client.Err(), aeron.ErrClosed) {
				s.err = s.client.Err()
				s.report(s.err)
			}
		case <-s.closing:
			running = false
		}
	}
	if s.err = errors.Join(s.err, s.shutDown()); s.err != nil {
		s.err = fmt.Errorf("archive: %w", s.err)
	}
	close(s.done)
}

// shutDown stops the recordings first, so that their clients can still be told.
func (s *Server) shutDown() (err error) {
	s.mu.Lock()
	s.stopping = true
	streams := slices.Collect(maps.Keys(s.streams))
	s.mu.Unlock()
	if len(streams) > 0 {
		s.awaitAnnouncements()
	}
	for _, sub := range streams {
		s.stopSubscription(sub, nil)
	}
	s.writing.Wait()
	s.stop()
	if s.listener != nil {
		s.listener.Wait()
	}
	s.running.Wait()
	if s.store != nil {
		err = s.store.Close()
	}
	if s.mark != nil {
		err = errors.Join(err, s.mark.Close())
	}
	if s.counters.errors != nil {
		s.counters.errors.Close() // which frees the id at once; upstream's driver is slow to clear up after a client
	}
	return errors.Join(err, s.client.Close())
}

// ID returns the archive's id, which its counters carry.
func (s *Server) ID() int64 { return s.id }

// Dir returns the directory that holds the recordings.
func (s *Server) Dir() string { return s.cfg.Dir }

// ControlChannel returns the channel for remote clients, with the port that it is bound to in place of port 0.
// It is empty if only local clients are served.
func (s *Server) ControlChannel() string {
	channel, _ := s.controlChannel.Load().(string)
	return channel
}

// Done is closed once the archive has stopped: by Close, or because its driver has gone.
func (s *Server) Done() <-chan struct{} { return s.done }

// Err returns nil until Done is closed, and then what Close returns.
func (s *Server) Err() error {
	select {
	case <-s.done:
		return s.err
	default:
		return nil
	}
}

// Close stores all that the recordings have received, ends them, and stops the archive.
func (s *Server) Close() error {
	s.once.Do(func() { close(s.closing) })
	<-s.done
	return s.err
}

// Abort stops the archive as its clients would see its process die: it sends them nothing more, and drops
// what it has not read yet. It is for testing how a program copes with that.
func (s *Server) Abort() error { return errors.Join(s.client.Close(), s.Close()) }
