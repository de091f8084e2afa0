package control

import (
	"errors"
	"fmt"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
)

// Request is a client's request, with the means to answer it. The answers never block, and carry its CorrelationID.
type Request struct {
	codec.Request
	Session *Session
	// Image is the stream that the request came on.
	Image *aeron.Image
	// Divert, if it is set, takes the answers and signals in the session's place. It must not block.
	Divert func(codec.Response)
}

func (r *Request) send(response codec.Response) {
	if r.Divert != nil {
		r.Divert(response)
	} else {
		r.Session.Send(response)
	}
}

// Refusal returns an error that [Request.Fail] sends with a code.
func Refusal(code archive.ErrorCode, format string, args ...any) error {
	return &archive.Error{Code: code, Message: fmt.Sprintf(format, args...), ID: codec.None}
}

// Answer sends a control response.
func (r *Request) Answer(code int32, result int64, text string) {
	r.send(codec.Response{Template: codec.ControlResponse, CorrelationID: r.CorrelationID, Code: code, Result: result, Text: text})
}

// OK answers with a result.
func (r *Request) OK(result int64) { r.Answer(codec.CodeOK, result, "") }

// Fail answers with an error, whose code is generic unless it is an [*archive.Error].
func (r *Request) Fail(err error) {
	if e, ok := errors.AsType[*archive.Error](err); ok {
		r.Answer(codec.CodeError, int64(e.Code), e.Message)
	} else {
		r.Answer(codec.CodeError, int64(archive.CodeGeneric), err.Error())
	}
}

// Signal reports a change in a recording.
func (r *Request) Signal(kind archive.SignalKind, recordingID, subscriptionID, position int64) {
	r.send(codec.Response{
		Template: codec.RecordingSignal, CorrelationID: r.CorrelationID, Signal: int32(kind),
		RecordingID: recordingID, SubscriptionID: subscriptionID, Position: position,
	})
}
