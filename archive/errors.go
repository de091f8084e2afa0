package archive

import (
	"errors"
	"fmt"
)

// Test for these with errors.Is: they come wrapped, with the details. What has been closed fails with [aeron.ErrClosed].
var (
	// ErrNoReply means that the archive did not answer within Config.Timeout. It may still carry out the request.
	ErrNoReply = errors.New("archive: no reply")
	// ErrDisconnected means that the archive has stopped, died or ended the session. The [Client] has stopped; connect another.
	ErrDisconnected = errors.New("archive: disconnected")
	// ErrHistoryLost means that a recording no longer holds the messages that a [Publication]
	// or [Subscription] must carry on from: they were purged, lost in a crash, or replaced by others.
	ErrHistoryLost = errors.New("archive: history was lost")
)

// ErrorCode classifies what an archive refuses. An [*Error] wraps its code, so test for one with errors.Is.
type ErrorCode int64 //nolint:errname // it is named as aeron.ErrorCode is

// The codes. Older archives send CodeGeneric in place of some.
//
//nolint:errname // they are named as the codes of package aeron are
const (
	CodeGeneric ErrorCode = iota
	CodeActiveListing
	CodeActiveRecording
	CodeActiveSubscription
	CodeUnknownSubscription
	CodeUnknownRecording
	CodeUnknownReplay
	CodeMaxReplays
	CodeMaxRecordings
	CodeInvalidExtension
	CodeAuthenticationRejected
	CodeStorageSpace
	CodeUnknownReplication
	CodeUnauthorized
	CodeReplicationConnection
	CodeEmptyRecording
	CodeInvalidPosition
)

var codeNames = []string{
	"error", "active listing", "active recording", "active subscription", "unknown subscription", "unknown recording",
	"unknown replay", "too many replays", "too many recordings", "invalid extension", "authentication rejected", "no storage space",
	"unknown replication", "unauthorized", "replication cannot connect", "empty recording", "invalid position",
}

func (c ErrorCode) Error() string { return nameOf(codeNames, "code", int64(c)) }

func nameOf(names []string, kind string, n int64) string {
	if n < 0 || n >= int64(len(names)) {
		return fmt.Sprint(kind, " ", n)
	}
	return names[n]
}

// Error is the archive's refusal of a request, or its later report that the work has failed.
type Error struct {
	Code    ErrorCode
	Message string
	// ID is what the request had returned, if the error came later: the id of a recording
	// subscription, a replay or a replication. It is -1 otherwise.
	ID int64
}

func (e *Error) Error() string { return fmt.Sprintf("archive: %v: %s", e.Code, e.Message) }

// Unwrap returns Code.
func (e *Error) Unwrap() error { return e.Code }
