package aeron

import (
	"errors"
	"fmt"

	"github.com/aeron/aeron/internal/client"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/logbuf"
)

// An offer that fails with one of these has published nothing, and may be tried
// again. They are returned bare, so == works.
var (
	// ErrBackPressured means that a subscriber has yet to catch up.
	ErrBackPressured = logbuf.ErrBackPressured
	// ErrNotConnected means that the publication has no subscriber.
	ErrNotConnected = logbuf.ErrNotConnected
	// ErrAdminAction means that other publishers kept moving the log to its next
	// term. Try again at once.
	ErrAdminAction = logbuf.ErrAdminAction
)

// Retryable reports whether an offer that failed with err may succeed later.
func Retryable(err error) bool {
	return err == ErrBackPressured || err == ErrNotConnected || err == ErrAdminAction
}

// Test for these with errors.Is: most come wrapped, with the details.
var (
	// ErrClosed means that the handle, or its client, was closed.
	ErrClosed = client.ErrClosed
	// ErrMaxPositionExceeded means that the stream has used up its 2³¹ terms.
	// Close the publication and add another.
	ErrMaxPositionExceeded = logbuf.ErrMaxPositionExceeded
	// ErrMessageTooLong means that a message is over an eighth of the term length,
	// or a claim over one frame.
	ErrMessageTooLong = logbuf.ErrMessageTooLong
	// ErrClaimLost means that a claim was finished twice, or was held until the
	// driver gave up waiting for it.
	ErrClaimLost = logbuf.ErrClaimLost
	// ErrDamagedLog means that an image holds something that no publisher could
	// have written there. The image does not move past it.
	ErrDamagedLog = logbuf.ErrDamaged
	// ErrOverwritten means that the driver cut the subscriber off during a poll, because its
	// client was evicted or it is untethered, and that publishers reused the log before the
	// handler returned. The fragments of that call, or for Consume the latest 128, cannot be trusted.
	// Receive is not affected.
	ErrOverwritten = logbuf.ErrOverwritten
	// ErrUnconfirmed means that upstream's driver has sent all that Flush waited
	// for, but that nothing shows it to have arrived.
	ErrUnconfirmed = errors.New("aeron: sent, but no receiver has confirmed it")
	// ErrCounterFreed means that the counter behind a [CounterView] no longer exists.
	ErrCounterFreed = errors.New("aeron: the counter has been freed")

	// ErrNoDriver means that Connect found no live driver.
	ErrNoDriver = client.ErrNoDriver
	// ErrNoReply means that the driver did not answer a command in time. The
	// client carries on.
	ErrNoReply = client.ErrNoReply
	// ErrDriverLost means that the driver has died or shut down. The client has
	// stopped; [Run] makes another.
	ErrDriverLost = client.ErrDriverLost
	// ErrClientTimeout means that the client stalled for so long that the driver
	// dropped it, or that it missed the driver's events. It has stopped; [Run]
	// makes another.
	ErrClientTimeout = client.ErrClientTimeout
)

// GapError reports that a subscriber has missed part of a publisher's stream.
// Consume and Receive return it once, where the data would have been; the next call
// carries on. That includes a stream that stops without an end, as when the
// sender's driver dies: if the session returns, that gap is not reported again.
// Flush returns it once for data that a remote receiver missed.
type GapError struct {
	SessionID int32
	// Bytes is how much of the stream was missed, frame headers included, or 0
	// if that is not known.
	Bytes int64
}

func (e *GapError) Error() string {
	if e.Bytes == 0 {
		return fmt.Sprintf("aeron: missed the rest of session %d", e.SessionID)
	}
	return fmt.Sprintf("aeron: missed %d bytes of session %d", e.Bytes, e.SessionID)
}

// ErrorCode classifies what a driver refuses. The values are upstream's, and a
// driver may send others.
type ErrorCode int32

// The codes that a program is likely to meet.
const (
	CodeInvalidChannel      = ErrorCode(command.CodeInvalidChannel)
	CodeUnknownSubscription = ErrorCode(command.CodeUnknownSubscription)
	CodeUnknownPublication  = ErrorCode(command.CodeUnknownPublication)
	CodeUnknownHost         = ErrorCode(command.CodeUnknownHost)
	CodeGeneric             = ErrorCode(command.CodeGeneric)
	CodeStorageSpace        = ErrorCode(command.CodeStorageSpace)
	CodeImageRejected       = ErrorCode(command.CodeImageRejected)
)

// String returns the code's name.
func (c ErrorCode) String() string { return command.ErrorCode(c).String() }

// DriverError is the driver's refusal of a request.
type DriverError struct {
	Code    ErrorCode
	Message string
}

func (e *DriverError) Error() string { return fmt.Sprintf("%s (%v)", e.Message, e.Code) }

func newDriverError(code command.ErrorCode, message string) error {
	return &DriverError{ErrorCode(code), message}
}
