package command

import (
	"errors"
	"fmt"
)

// ErrorCode classifies a failed command or a publication's error. Drivers may send codes that are not listed.
type ErrorCode int32

// The error codes.
const (
	CodeInvalidChannel         ErrorCode = 1
	CodeUnknownSubscription    ErrorCode = 2
	CodeUnknownPublication     ErrorCode = 3
	CodeChannelEndpoint        ErrorCode = 4 // not a reply to a command: the event's correlation id is a status counter's id
	CodeUnknownCounter         ErrorCode = 5
	CodeUnknownCommand         ErrorCode = 6
	CodeMalformedCommand       ErrorCode = 7
	CodeNotSupported           ErrorCode = 8
	CodeUnknownHost            ErrorCode = 9
	CodeTemporarilyUnavailable ErrorCode = 10
	CodeGeneric                ErrorCode = 11
	CodeStorageSpace           ErrorCode = 12
	CodeImageRejected          ErrorCode = 13
	CodePublicationRevoked     ErrorCode = 14
)

var codeNames = map[ErrorCode]string{
	CodeInvalidChannel:         "invalid channel",
	CodeUnknownSubscription:    "unknown subscription",
	CodeUnknownPublication:     "unknown publication",
	CodeChannelEndpoint:        "channel endpoint error",
	CodeUnknownCounter:         "unknown counter",
	CodeUnknownCommand:         "unknown command",
	CodeMalformedCommand:       "malformed command",
	CodeNotSupported:           "not supported",
	CodeUnknownHost:            "unknown host",
	CodeTemporarilyUnavailable: "temporarily unavailable",
	CodeGeneric:                "generic error",
	CodeStorageSpace:           "no storage space",
	CodeImageRejected:          "image rejected",
	CodePublicationRevoked:     "publication revoked",
}

// String returns the code's name.
func (c ErrorCode) String() string {
	if name, ok := codeNames[c]; ok {
		return name
	}
	return fmt.Sprintf("error code %d", int32(c))
}

type codedError struct {
	error
	code ErrorCode
}

func (e codedError) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for an error that the driver reports with code.
func Errorf(code ErrorCode, format string, args ...any) error {
	return codedError{fmt.Errorf(format, args...), code}
}

// CodeOf returns the code with which the driver reports err: the one given to Errorf, if it wraps such an error.
func CodeOf(err error) ErrorCode {
	var coded codedError
	switch {
	case errors.As(err, &coded):
		return coded.code
	case errors.Is(err, ErrUnknownType):
		return CodeUnknownCommand
	case errors.Is(err, ErrMalformed):
		return CodeMalformedCommand
	}
	return CodeGeneric
}
