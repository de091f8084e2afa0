package service

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/cluster/internal/codec"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/counters"
)

type message = codec.ServiceMessage

const (
	logStream  = 100
	termLength = 64 << 10
	egressURI  = "aeron:ipc?term-length=64k"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

// fake is a consensus module that a test drives step by step, and the service that it runs.
type fake struct {
	t      *testing.T
	ctx    context.Context
	driver *aerontest.Driver
	cfg    Config
	logged logText

	client           *aeron.Client
	commands, log    *aeron.ExclusivePublication
	requests         *aeron.Subscription
	commit, recovery *aeron.Counter
	nextAck, time    int64
	position         int64 // of the log's end

	svc   *recorder
	ended chan error
	stop  context.CancelFunc
}

type logText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func newFake(t *testing.T) *fake {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	f := &fake{t: t, ctx: ctx, driver: aerontest.StartWith(t, driver.Config{IPCTermLength: termLength})}
	f.cfg = Config{Driver: f.driver.Config(), Dir: t.TempDir(), ClusterID: 3, ReplyTimeout: time.Minute, Logger: slog.New(slog.NewTextHandler(&f.logged, nil))}
	f.cfg.Archive.Timeout = time.Minute
	return f
}

// run starts a new service.
func (f *fake) run() {
	ctx, stop := context.WithCancel(f.ctx)
	svc, ended, cfg := &recorder{events: make(chan string, 1000)}, make(chan error, 1), f.cfg
	f.svc, f.ended, f.stop = svc, ended, stop
	var running sync.WaitGroup
	running.Go(func() { ended <- Run(ctx, svc, cfg) })
	f.t.Cleanup(func() {
		stop()
		running.Wait()
	})
}

// launch starts a new consensus module, which has a snapshot at the log's end if there are any recordings.
func (f *fake) launch(recordings ...int64) {
	if f.client != nil {
		f.client.Close()
	}
	le, t, term := binary.LittleEndian, f.t, int64(0)
	if len(recordings) == 0 {
		term, f.position = codec.None, 0
	}
	f.client, f.nextAck, f.log = f.driver.Client(), 0, nil
	f.commands = must(f.client.AddExclusivePublication(f.ctx, "aeron:ipc?term-length=128k", 104))(t)
	f.requests = must(f.client.AddSubscription(f.ctx, "aeron:ipc", 105))(t)
	f.commit = must(f.client.AddCounter(f.ctx, counters.TypeClusterCommitPosition, le.AppendUint32(nil, 3), "commit"))(t)
	key := must(binary.Append(nil, le, []int64{term, f.position, f.time, 3 | int64(len(recordings))<<32}))(t)
	f.recovery = must(f.client.AddCounter(f.ctx, counters.TypeClusterRecovery, must(binary.Append(key, le, recordings))(t), "recovery"))(t)
}

// start runs a service and a consensus module until the first has acked.
func (f *fake) start(recordings ...int64) {
	f.t.Helper()
	f.launch(recordings...)
	f.run()
	f.ack(f.position)
	f.recovery.Close()
}

// lead starts a service as the leader, with session 1 open, and returns the client's end of that.
func (f *fake) lead() *aeron.Subscription {
	f.t.Helper()
	f.start()
	f.join(Leader)
	f.expect("leader")
	return f.open(1)
}

// open opens a session, whose stream id is its id.
func (f *fake) open(id int64) *aeron.Subscription {
	f.t.Helper()
	sub := must(f.client.AddSubscription(f.ctx, egressURI, int32(id)))(f.t)
	f.event(message{Template: codec.SessionOpenEvent, SessionID: id, StreamID: int32(id), Channel: egressURI, Principal: "ann"})
	f.expect(fmt.Sprintf("open %d ann", id))
	return sub
}

func (f *fake) command(m message) { must(f.commands.Send(f.ctx, m.Append(nil)))(f.t) }

// announce makes a new log that starts at f.position, and tells the service to join it.
func (f *fake) announce(role Role) {
	channel := aeron.IPCChannel().WithInitialPosition(f.position, 7, termLength)
	f.log = must(f.client.AddExclusivePublication(f.ctx, channel.String(), logStream))(f.t)
	f.command(message{Template: codec.JoinLog, Position: f.position, MaxPosition: math.MaxInt64, MemberID: 2, LogSessionID: f.log.SessionID(),
		StreamID: logStream, Code: int32(role), Channel: aeron.IPCChannel().WithSessionID(f.log.SessionID()).String()})
}

func (f *fake) join(role Role) {
	f.t.Helper()
	f.announce(role)
	f.ack(f.position)
}

// request returns the service's next request.
func (f *fake) request() []byte {
	f.t.Helper()
	var m aeron.Message
	check(f.t, f.requests.Receive(f.ctx, &m))
	return m.Data
}

func (f *fake) expectRequest(want message) {
	f.t.Helper()
	var got message
	if err := got.Decode(f.request()); err != nil || got != want {
		f.t.Fatalf("the service requests %+v, %v; want %+v", got, err, want)
	}
}

// ack requires the next request to be the next ack, and returns its relevant id.
func (f *fake) ack(position int64) int64 {
	f.t.Helper()
	var m message
	if err := m.Decode(f.request()); err != nil || m.Template != codec.ServiceAck || m.ID != f.nextAck || m.Position != position {
		f.t.Fatalf("the service requests %+v, %v; want ack %d at %d", m, err, f.nextAck, position)
	}
	f.nextAck++
	return m.RelevantID
}

// write appends to the log, and does not commit.
func (f *fake) write(data []byte) { f.position = must(f.log.Send(f.ctx, data))(f.t) }

func (f *fake) event(m message) {
	f.time++
	m.Time = f.time
	f.write(m.Append(nil))
	f.commit.Set(f.position)
}

func (f *fake) encode(sessionID int64, text string) []byte {
	f.time++
	data := make([]byte, codec.SessionHeaderLength)
	codec.SessionHeader{SessionID: sessionID, Time: f.time}.Put(data)
	return append(data, text...)
}

// say commits a client's message.
func (f *fake) say(sessionID int64, text string) {
	f.write(f.encode(sessionID, text))
	f.commit.Set(f.position)
}

// expect requires the service's next events.
func (f *fake) expect(events ...string) {
	f.t.Helper()
	for _, want := range events {
		select {
		case got := <-f.svc.events:
			if got != want {
				f.t.Fatalf("the service is told %.80q, want %.80q", got, want)
			}
		case <-f.ctx.Done():
			f.t.Fatalf("the service is not told %.80q; it has logged %s", want, &f.logged)
		}
	}
}

// expectReply requires a client's next reply, and returns its header.
func (f *fake) expectReply(sub *aeron.Subscription, want string) codec.SessionHeader {
	f.t.Helper()
	var m aeron.Message
	check(f.t, sub.Receive(f.ctx, &m))
	h, ok := codec.DecodeSessionHeader(m.Data)
	if !ok || string(m.Data[codec.SessionHeaderLength:]) != want {
		f.t.Fatalf("the reply is %.80q, want %.80q", m.Data, want)
	}
	return h
}

// expectEnd requires Run to fail with an error that has some words in it.
func (f *fake) expectEnd(words ...string) error {
	f.t.Helper()
	err := <-f.ended
	for _, want := range words {
		if err == nil || !strings.Contains(err.Error(), want) {
			f.t.Fatalf("Run returns %v, want %q in it", err, want)
		}
	}
	return err
}

func (f *fake) expectLogged(words string) {
	f.t.Helper()
	check(f.t, poll(f.ctx, func() (bool, error) { return strings.Contains(f.logged.String(), words), nil }))
}

// recorder is a service that reports its events. It echoes a message, unless a test has given it something else to do.
type recorder struct {
	events chan string

	mu        sync.Mutex
	onMessage func(c *Cluster, s *Session, msg []byte) error
	onRole    func() error
	onWrite   func(w io.Writer) error
}

// set changes the recorder's hooks.
func (r *recorder) set(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (f *fake) onMessage(handler func(c *Cluster, s *Session, msg []byte) error) {
	f.svc.set(func() { f.svc.onMessage = handler })
}

func (r *recorder) note(format string, args ...any) error {
	r.events <- fmt.Sprintf(format, args...)
	return nil
}

func (r *recorder) OnMessage(c *Cluster, s *Session, msg []byte) error {
	r.mu.Lock()
	handler := r.onMessage
	if r.mu.Unlock(); handler != nil {
		return handler(c, s, msg)
	}
	s.Reply(msg)
	return r.note("%d says %s", s.ID(), msg)
}

func (r *recorder) OnSessionOpen(_ *Cluster, s *Session) error {
	return r.note("open %d %s", s.ID(), s.Principal())
}

func (r *recorder) OnSessionClose(_ *Cluster, s *Session, reason CloseReason) error {
	s.Reply(nil) // too late for both
	s.Close()
	return r.note("%d %v", s.ID(), reason)
}

func (r *recorder) OnTimer(c *Cluster, id int64) error {
	return r.note("timer %d at %s", id, c.Time().Format(time.RFC3339Nano))
}

func (r *recorder) OnServiceMessage(_ *Cluster, from int32, msg []byte) error {
	return r.note("service %d says %s", from, msg)
}

func (r *recorder) OnNewTerm(c *Cluster, leaderID int32) error {
	return r.note("term %d of %d", c.Term(), leaderID)
}

func (r *recorder) OnRoleChange(role Role) (err error) {
	r.set(func() {
		if r.onRole != nil {
			err = r.onRole()
		}
	})
	r.events <- role.String()
	return err
}

func (r *recorder) WriteSnapshot(w io.Writer) (err error) {
	r.set(func() { err = r.onWrite(w) })
	return err
}

func (r *recorder) ReadSnapshot(from io.Reader) error {
	state, err := io.ReadAll(from)
	r.events <- "restored " + string(state)
	return err
}
