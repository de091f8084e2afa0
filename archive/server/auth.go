package server

import "context"

// Login is a client's attempt to connect, for Config.Authenticate to judge.
type Login struct {
	// Credentials are what the client sent.
	Credentials []byte
	// ClientInfo is how the client describes itself. Nothing vouches for it.
	ClientInfo string
	// Local says that the client uses the archive's own driver, over IPC.
	Local bool
	// SourceIdentity is the address that the request came from, or "aeron:ipc".
	SourceIdentity string
	// PeerName is the name in the certificate of the client's driver, if the channel is encrypted.
	PeerName string

	challenge func(ctx context.Context, challenge []byte) ([]byte, error)
}

// Challenge sends the client a challenge, and returns its answer.
func (l *Login) Challenge(ctx context.Context, challenge []byte) ([]byte, error) {
	return l.challenge(ctx, challenge)
}

// Action is a client's request, for Config.Authorize to judge.
type Action struct {
	// Kind says what the request would do.
	Kind ActionKind
	// Template is the request's id in upstream's schema, for finer distinctions.
	Template int
	// RecordingID is the recording that it reads or changes, or -1 if it names none.
	// For a migration it is the source, and DestinationID the other; otherwise that is -1.
	RecordingID, DestinationID int64
	// Channel and StreamID are what it would record, replay to or replicate from.
	Channel  string
	StreamID int32
}

// ActionKind classifies requests.
type ActionKind string

// The kinds.
const (
	ActionQuery     ActionKind = "query"     // list recordings and subscriptions, or ask for positions or the archive's id
	ActionRecord    ActionKind = "record"    // start, extend or stop a recording
	ActionReplay    ActionKind = "replay"    // start or stop a replay
	ActionReplicate ActionKind = "replicate" // start or stop a replication
	ActionManage    ActionKind = "manage"    // truncate, purge, detach, attach, migrate or rename
)
