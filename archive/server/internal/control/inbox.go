package control

import (
	"context"
	"errors"
	"sync"
)

// queueLimit is how many bytes of requests, and of responses, may wait in one session.
const queueLimit = 8 << 20

// requestOverhead is about what a waiting request takes beside its text.
const requestOverhead = 256

// errClientLeft is the ordinary end of a session.
var errClientLeft = errors.New("the client has left")

// inbox holds a session's requests until its goroutine takes them.
type inbox struct {
	changed chan struct{}

	mu       sync.Mutex
	requests []queuedRequest
	bytes    int
	closed   bool
}

type queuedRequest struct {
	Request
	bytes int
}

// push adds a request whose message had a length, and reports false if there is no room for it.
func (in *inbox) push(r Request, length int) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if length += requestOverhead; in.bytes+length > queueLimit {
		return false
	}
	if !in.closed {
		in.requests, in.bytes = append(in.requests, queuedRequest{r, length}), in.bytes+length
		in.notify()
	}
	return true
}

// close ends the session once the requests that have already come are carried out.
func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.notify()
}

func (in *inbox) notify() {
	select {
	case in.changed <- struct{}{}:
	default:
	}
}

// next waits for a request. It fails with errClientLeft after the last one, or with the cause of ctx.
func (in *inbox) next(ctx context.Context) (Request, error) {
	for ctx.Err() == nil {
		if r, ok, err := in.take(); ok || err != nil {
			return r, err
		}
		select {
		case <-in.changed:
		case <-ctx.Done():
		}
	}
	return Request{}, context.Cause(ctx)
}

func (in *inbox) take() (r Request, ok bool, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.requests) > 0 {
		first := in.requests[0]
		in.requests[0] = queuedRequest{}
		in.requests, in.bytes = in.requests[1:], in.bytes-first.bytes
		return first.Request, true, nil
	}
	if in.closed {
		err = errClientLeft
	}
	return r, false, err
}
