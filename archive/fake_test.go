package archive_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
)

// fake is an archive that answers as a test tells it to, for the answers that a real one cannot be made to give on demand.
type fake struct {
	t      *testing.T
	driver *aerontest.Driver
	client *aeron.Client
	wg     sync.WaitGroup
	cancel context.CancelFunc

	mu        sync.Mutex
	intercept func(r codec.Request, reply replier) (handled bool)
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
				f.serve(r, func(responses ...codec.Response) { s.send(r, responses) })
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

func (f *fake) serve(r codec.Request, reply replier) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.intercept == nil || !f.intercept(r, reply) {
		reply(codec.Response{Result: r.RecordingID})
	}
}
