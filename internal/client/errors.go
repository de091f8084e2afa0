package client

import (
	"errors"
	"fmt"

	"github.com/aeron/aeron/internal/command"
)

// Why a client or one of its handles has stopped. Package aeron documents them.
var (
	ErrClosed        = errors.New("aeron: closed")
	ErrNoDriver      = errors.New("aeron: no driver")
	ErrDriverLost    = errors.New("aeron: the driver is gone")
	ErrClientTimeout = errors.New("aeron: the driver has dropped this client")
	ErrNoReply       = errors.New("aeron: the driver did not reply")
)

// RefusalError is the driver's answer to a command that it would not carry out.
type RefusalError struct {
	Code    command.ErrorCode
	Message string
}

func (r *RefusalError) Error() string { return fmt.Sprintf("%s (%v)", r.Message, r.Code) }
