package archive_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
)

// fake is an archive that keeps one recording in memory, and serves it over IPC.
type fake struct {
	t      *testing.T
	driver *aerontest.Driver
	client *aeron.Client
	wg     sync.WaitGroup
	cancel context.CancelFunc

	mu        sync.Mutex
	intercept func(r codec.Request, reply replier) (handled bool)
	recording codec.Response // its template is 0 until there is one
	messages  []aeron.Message
}

// replier sends responses to a request. It fills in the ids, and makes a ControlResponse of one that has no template.
type replier func(...codec.Response)

func refusal(code archive.ErrorCode, text string) codec.Response {
	return codec.Response{Code: codec.CodeError, Result: int64(code), Text: text}
}

func startFake(t *testing.T) *fake {
	t.Parallel()
	f := &fake{t: t, driver: aerontest.Start(t)}
	f.start()
	t.Cleanup(f.stop)
	return f
}

func (f *fake) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) start() {
	f.client = f.driver.Client()
	requests := must(f.client.AddSubscription(f.t.Context(), "aeron:ipc", 10))(f.t)
	ctx, cancel := context.WithCancel(context.Background())
	f.cancel = cancel
	sessions := map[int64]*responder{}
	f.wg.Go(func() {
		for m, err := range requests.Messages(ctx) {
			if err != nil {
				continue
			}
			r, err := codec.DecodeRequest(m.Data)
			if err != nil {
				f.t.Error(err)
			}
			if r.Template == codec.AuthConnect {
				r.ControlSessionID = int64(len(sessions) + 1)
				sessions[r.ControlSessionID] = &responder{}
				sessions[r.ControlSessionID].pub, _ = f.client.AddExclusivePublication(ctx, r.Channel, r.StreamID)
			}
			if s := sessions[r.ControlSessionID]; s != nil && s.pub != nil && r.Template != codec.CloseSession {
				f.serve(ctx, r, func(responses ...codec.Response) { s.send(r, responses) })
			}
		}
	})
}

// responder is the response stream of one session.
type responder struct {
	mu  sync.Mutex
	pub *aeron.ExclusivePublication
}

func (s *responder) send(r codec.Request, responses []codec.Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, response := range responses {
		response.Template = max(response.Template, codec.ControlResponse)
		response.ControlSessionID, response.CorrelationID = r.ControlSessionID, r.CorrelationID
		for data := response.Append(nil); ; time.Sleep(time.Millisecond) {
			// A client subscribes before it connects, so a stream with no subscriber has lost its client.
			if _, err := s.pub.Offer(data); !aeron.Retryable(err) || err == aeron.ErrNotConnected {
				break
			}
		}
	}
}

func (f *fake) stop() {
	f.cancel()
	f.client.Close()
	f.wg.Wait()
}

// end returns the position after the recording. The caller holds f.mu.
func (f *fake) end() int64 {
	if f.recording.StopPosition != codec.None {
		return f.recording.StopPosition
	} else if len(f.messages) == 0 {
		return 0
	}
	return f.messages[len(f.messages)-1].Position
}

// cut drops the end of a stopped recording. The caller holds f.mu.
func (f *fake) cut(position int64) {
	f.recording.StopPosition = position
	f.messages = slices.DeleteFunc(f.messages, func(m aeron.Message) bool { return m.Position > position })
}

func (f *fake) serve(ctx context.Context, r codec.Request, reply replier) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.intercept != nil && f.intercept(r, reply) {
		return
	}
	switch r.Template {
	case codec.ListRecording, codec.ListRecordingsForURI:
		if f.recording.Template != 0 {
			reply(f.recording)
		}
		reply(codec.Response{Code: codec.CodeRecordingUnknown})
	case codec.MaxRecordedPosition, codec.RecordingPosition:
		reply(codec.Response{Result: f.end()})
	case codec.TruncateRecording:
		f.cut(r.Position)
		reply(codec.Response{})
	case codec.StartRecording2, codec.ExtendRecording2:
		f.wg.Go(func() { f.record(ctx, r, reply) })
	case codec.Replay:
		recording := f.recording
		f.wg.Go(func() { f.replay(ctx, r, recording, reply) })
	default:
		reply(codec.Response{Result: r.RecordingID})
	}
}

func (f *fake) record(ctx context.Context, r codec.Request, reply replier) {
	images := make(chan *aeron.Image, 1)
	reading, ended := context.WithCancel(ctx)
	defer ended()
	sub, err := f.client.AddSubscriptionWith(ctx, r.Channel, r.StreamID, aeron.SubscriptionConfig{
		OnAvailableImage: func(img *aeron.Image) { images <- img }, OnUnavailableImage: func(*aeron.Image) { ended() }})
	if err != nil {
		return
	}
	defer sub.Close()
	reply(codec.Response{Result: sub.RegistrationID()})
	signal := codec.Response{Template: codec.RecordingSignal, SubscriptionID: sub.RegistrationID()}
	select {
	case <-ctx.Done():
		return
	case img := <-images:
		f.with(func() {
			if img.JoinPosition() != f.end() {
				f.t.Errorf("a stream at %d extends a recording that ends at %d", img.JoinPosition(), f.end())
			}
			f.recording = codec.Response{Template: codec.RecordingDescriptor, StopPosition: codec.None, Channel: r.Channel, StreamID: r.StreamID,
				SessionID: img.SessionID(), InitialTermID: img.InitialTermID(), TermLength: int32(img.TermLength()), MTU: int32(img.MTU())}
		})
	}
	reply(signal)
	for m, err := range sub.Messages(reading) {
		if err == nil {
			f.with(func() { f.messages = append(f.messages, m) })
		}
	}
	f.with(func() { f.recording.StopPosition = f.end() })
	signal.Signal = int32(archive.SignalStop)
	reply(signal)
}

func (f *fake) replay(ctx context.Context, r codec.Request, recording codec.Response, reply replier) {
	position := max(r.Position, 0)
	channel := aeron.IPCChannel().WithMTU(int(recording.MTU)).WithInitialPosition(position, recording.InitialTermID, int(recording.TermLength))
	pub, err := f.client.AddExclusivePublication(ctx, channel.String(), r.StreamID)
	if err != nil {
		return
	}
	defer pub.Close()
	reply(codec.Response{Result: 1<<32 | int64(uint32(pub.SessionID()))})
	for err = pub.WaitConnected(ctx); err == nil && pub.IsConnected(); time.Sleep(time.Millisecond) {
		var batch []aeron.Message
		var over bool
		f.with(func() {
			batch = slices.DeleteFunc(slices.Clone(f.messages), func(m aeron.Message) bool { return m.Position <= position })
			over = f.recording.StopPosition != codec.None || f.recording.SessionID != recording.SessionID
		})
		for _, m := range batch {
			if position, err = pub.Send(ctx, m.Data); err != nil {
				return
			}
		}
		if over {
			return
		}
	}
}

// patient is a configuration whose timeout passes only if a test is stuck.
var patient = archive.Config{Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		failsWith(t, err, nil)
		return v
	}
}

func failsWith(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := patiently(t); !holds(); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
