package client

import "errors"

// Why a client or one of its handles has stopped. Package aeron documents them.
var (
	ErrClosed        = errors.New("aeron: closed")
	ErrNoDriver      = errors.New("aeron: no driver")
	ErrDriverLost    = errors.New("aeron: the driver is gone")
	ErrClientTimeout = errors.New("aeron: the driver has dropped this client")
	ErrNoReply       = errors.New("aeron: the driver did not reply")
)
