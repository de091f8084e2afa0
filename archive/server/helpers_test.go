package server_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
)

const (
	ipc      = "aeron:ipc?term-length=64k"
	streamID = 1001
	// segment is the length of a term and of a segment file. It holds 64 of the messages that send publishes.
	segment = 64 << 10
	frame   = 1 << 10
	// patience is far longer than anything takes, even on a loaded machine.
	patience = 50 * time.Second
)

// world is a driver, an archive and a client of both, for one test.
type world struct {
	testing.TB
	ctx    context.Context
	driver *aerontest.Driver
	aeron  *aeron.Client
	cfg    server.Config
	server *server.Server
	*session
}

// session is a client of the archive, with what that has told it.
type session struct {
	archive *archive.Client
	signals chan archive.Signal
	late    chan *archive.Error
}

func newWorld(t *testing.T, cfg server.Config) *world {
	t.Parallel()
	return startWorld(t, aerontest.Start(t), cfg)
}

func startWorld(tb testing.TB, driver *aerontest.Driver, cfg server.Config) *world {
	w := prepareWorld(tb, driver, cfg)
	w.launch()
	w.session = w.connect()
	return w
}

// prepareWorld makes a world that has no archive yet.
func prepareWorld(tb testing.TB, driver *aerontest.Driver, cfg server.Config) *world {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	tb.Cleanup(cancel)
	cfg.Dir, cfg.DriverDir = cmp.Or(cfg.Dir, tb.TempDir()), driver.Dir()
	cfg.SegmentLength, cfg.Sync = cmp.Or(cfg.SegmentLength, segment), cmp.Or(cfg.Sync, server.SyncNone)
	cfg.ConnectTimeout, cfg.DriverTimeout = cmp.Or(cfg.ConnectTimeout, patience), patience
	cfg.LowStorageThreshold, cfg.ReplayLinger = cmp.Or(cfg.LowStorageThreshold, server.Zero), server.Zero
	return &world{TB: tb, ctx: ctx, driver: driver, aeron: driver.Client(), cfg: cfg}
}

func (w *world) launch() {
	w.Helper()
	s := must(server.Launch(w.ctx, w.cfg))(w)
	w.server = s
	w.Cleanup(func() { s.Close() })
}

func (w *world) restart() {
	w.Helper()
	w.ok(w.server.Close())
	w.launch()
	w.session = w.connect()
}

func (w *world) connect() *session {
	w.Helper()
	return must(w.connectVia(w.aeron, archive.Config{}))(w)
}

func (w *world) connectVia(client *aeron.Client, cfg archive.Config) (s *session, err error) {
	s = &session{signals: make(chan archive.Signal, 1000), late: make(chan *archive.Error, 1000)}
	cfg.OnSignal, cfg.OnError = func(signal archive.Signal) { s.signals <- signal }, func(e *archive.Error) { s.late <- e }
	cfg.Timeout = cmp.Or(cfg.Timeout, patience)
	if s.archive, err = archive.Connect(w.ctx, client, cfg); err == nil {
		w.Cleanup(func() { s.archive.Close() })
	}
	return s, err
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func must[T any](v T, err error) func(*world) T {
	return func(w *world) T {
		w.Helper()
		w.ok(err)
		return v
	}
}

func errOf[T any](_ T, err error) error { return err }

func equal[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// fails requires err to wrap want, if that is not nil, and to contain the texts.
func (w *world) fails(err, want error, texts ...string) {
	w.Helper()
	if err == nil || want != nil && !errors.Is(err, want) {
		w.Fatalf("got error %v, want %v", err, want)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			w.Fatalf("error %q lacks %q", err, text)
		}
	}
}

func (w *world) eventually(what string, done func() bool) {
	w.Helper()
	for !done() {
		if w.ctx.Err() != nil {
			w.Fatal("timed out waiting until", what)
		}
		time.Sleep(time.Millisecond)
	}
}

func within[T any](w *world, ch <-chan T) (v T) {
	w.Helper()
	select {
	case v = <-ch:
	case <-w.ctx.Done():
		w.Fatalf("timed out waiting for a %T", v)
	}
	return v
}

// signal requires the next signal to be of a kind.
func (w *world) signal(kind archive.SignalKind) archive.Signal {
	w.Helper()
	signal := within(w, w.signals)
	equal(w, "the next signal", signal.Kind, kind)
	return signal
}

// counter returns the value of the only counter of a type.
func (w *world) counter(typeID int32) int64 {
	w.Helper()
	view, _ := w.aeron.FindCounter(typeID, nil)
	return must(view.Get())(w)
}

// stream is a publication that is being recorded.
type stream struct {
	*aeron.ExclusivePublication
	recording, subscription int64
}

// record starts a recording of a new publication, whose subscription stops with it.
func (w *world) record(channel string) stream {
	w.Helper()
	pub := w.publish(channel)
	source := archive.Source{Channel: fmt.Sprint(channel, "|session-id=", pub.SessionID()), StreamID: streamID, AutoStop: true}
	subscription := must(w.archive.StartRecording(w.ctx, source))(w)
	return stream{pub, w.signal(archive.SignalStart).RecordingID, subscription}
}

func (w *world) publish(channel string) *aeron.ExclusivePublication {
	w.Helper()
	return must(w.aeron.AddExclusivePublication(w.ctx, channel, streamID))(w)
}

// recorded returns a stopped recording of n messages.
func (w *world) recorded(channel string, n int) int64 {
	w.Helper()
	s := w.record(channel)
	w.send(s, n)
	w.end(s)
	return s.recording
}

func (w *world) end(s stream) {
	w.Helper()
	position := s.Position()
	w.ok(w.archive.StopSubscription(w.ctx, s.subscription))
	equal(w, "the stop position", w.signal(archive.SignalStop).Position, position)
	w.ok(s.Close())
}

// at returns the channel of a publication that starts at a position.
func at(position int64, initialTermID int32) string {
	return aeron.IPCChannel().WithInitialPosition(position, initialTermID, segment).String()
}

// message returns what the frame at a position holds.
func message(position int64) []byte {
	return fmt.Appendf(nil, "%*d", frame-aeron.HeaderLength, position)
}

func (w *world) send(s stream, n int) {
	w.Helper()
	for range n {
		must(s.Send(w.ctx, message(s.Position())))(w)
	}
}

// stored waits until all that was published is reported as recorded.
func (w *world) stored(s stream) {
	w.Helper()
	w.eventually("all is recorded", func() bool { return must(w.archive.RecordedPosition(w.ctx, s.recording))(w) == s.Position() })
}

func (w *world) replay(cfg archive.ReplayConfig) *archive.Replay {
	w.Helper()
	r := must(w.archive.Replay(w.ctx, cfg))(w)
	w.Cleanup(func() { r.Close() })
	return r
}

// expect reads the messages between two positions.
func (w *world) expect(r *archive.Replay, from, to int64) {
	w.Helper()
	var m aeron.Message
	for position := from; position < to; position += frame {
		w.ok(r.Receive(w.ctx, &m))
		if m.Position != position+frame || string(m.Data) != string(message(position)) {
			w.Fatalf("got %q ending at %d, want the message at %d", strings.TrimSpace(string(m.Data)), m.Position, position)
		}
	}
}

// expectAll is expect for a replay that then ends.
func (w *world) expectAll(r *archive.Replay, from, to int64) {
	w.Helper()
	w.expect(r, from, to)
	w.fails(r.Image().Wait(w.ctx), io.EOF)
	equal(w, "the end of the replay", r.Image().Position(), to)
	w.ok(r.Close())
}

func (w *world) expectRecording(id, from, to int64) {
	w.Helper()
	w.expectAll(w.replay(archive.ReplayConfig{RecordingID: id}), from, to)
}
