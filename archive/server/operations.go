package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server/internal/channels"
	"github.com/aeron/aeron/archive/server/internal/control"
	"github.com/aeron/aeron/archive/server/internal/store"
)

// operation is how one kind of request is served.
type operation struct {
	kind ActionKind
	// namesRecording says that the request's RecordingID is one of this archive's that it reads or changes.
	namesRecording bool
	// serve answers the request, or returns the error to answer it with.
	serve func(*Server, control.Request) error
}

var operations = map[codec.Template]operation{
	codec.ArchiveID:                  {ActionQuery, false, (*Server).tellID},
	codec.ListRecording:              {ActionQuery, true, (*Server).listRecording},
	codec.ListRecordings:             {ActionQuery, false, (*Server).listRecordings},
	codec.ListRecordingsForURI:       {ActionQuery, false, (*Server).listRecordings},
	codec.ListRecordingSubscriptions: {ActionQuery, false, (*Server).listSubscriptions},
	codec.FindLastMatchingRecording:  {ActionQuery, false, (*Server).findRecording},
	codec.StartPosition:              {ActionQuery, true, (*Server).tellPosition},
	codec.StopPosition:               {ActionQuery, true, (*Server).tellPosition},
	codec.RecordingPosition:          {ActionQuery, true, (*Server).tellPosition},
	codec.MaxRecordedPosition:        {ActionQuery, true, (*Server).tellPosition},
	codec.AwaitPosition:              {ActionQuery, true, (*Server).awaitPosition},

	codec.StartRecording:            {ActionRecord, false, (*Server).startRecording},
	codec.StartRecording2:           {ActionRecord, false, (*Server).startRecording},
	codec.ExtendRecording:           {ActionRecord, true, (*Server).extendRecording},
	codec.ExtendRecording2:          {ActionRecord, true, (*Server).extendRecording},
	codec.StopRecording:             {ActionRecord, false, (*Server).stopChannel},
	codec.StopRecordingSubscription: {ActionRecord, false, (*Server).stopSubscriptionByID},
	codec.StopRecordingByIdentity:   {ActionRecord, true, (*Server).stopRecording},

	codec.Replay:         {ActionReplay, true, (*Server).startReplay},
	codec.BoundedReplay:  {ActionReplay, true, (*Server).startReplay},
	codec.ReplayToken:    {ActionReplay, true, (*Server).issueToken},
	codec.StopReplay:     {ActionReplay, false, (*Server).stopReplay},
	codec.StopAllReplays: {ActionReplay, true, (*Server).stopAllReplays},

	codec.Replicate:       {ActionReplicate, false, (*Server).replicate},
	codec.TaggedReplicate: {ActionReplicate, false, (*Server).replicate},
	codec.Replicate2:      {ActionReplicate, false, (*Server).replicate},
	codec.StopReplication: {ActionReplicate, false, (*Server).stopReplication},

	codec.TruncateRecording:      {ActionManage, true, (*Server).truncate},
	codec.PurgeRecording:         {ActionManage, true, (*Server).purge},
	codec.DetachSegments:         {ActionManage, true, (*Server).detach},
	codec.PurgeSegments:          {ActionManage, true, (*Server).purgeSegments},
	codec.DeleteDetachedSegments: {ActionManage, true, (*Server).deleteDetached},
	codec.AttachSegments:         {ActionManage, true, (*Server).attach},
	codec.MigrateSegments:        {ActionManage, true, (*Server).migrate},
	codec.UpdateChannel:          {ActionManage, true, (*Server).updateChannel},
}

func (s *Server) handle(r control.Request) {
	op, ok := operations[r.Template]
	if !ok {
		return
	}
	err := s.authorize(r, op)
	if err == nil && (op.kind == ActionRecord || op.kind == ActionReplay) {
		err = s.guardControlStreams(r)
	}
	if err == nil {
		err = op.serve(s, r)
	}
	if err != nil {
		s.refuse(r, err)
	}
}

func (s *Server) refuse(r control.Request, err error) {
	s.reportIfStorage(err)
	r.Fail(withCode(err))
}

func (s *Server) authenticate(ctx context.Context, session *control.Session, connect control.Request) (string, error) {
	if s.cfg.Authenticate == nil {
		return "", nil
	}
	return s.cfg.Authenticate(ctx, &Login{
		Credentials: []byte(connect.Credentials), ClientInfo: connect.ClientInfo,
		Local: isLocal(connect), SourceIdentity: connect.Image.SourceIdentity(), PeerName: connect.Image.PeerName(), challenge: session.Challenge,
	})
}

func (s *Server) authorize(r control.Request, op operation) error {
	if s.cfg.Authorize == nil {
		return nil
	}
	action := Action{
		Kind: op.kind, Template: int(r.Template), RecordingID: codec.None, DestinationID: codec.None, Channel: r.Channel, StreamID: r.StreamID,
	}
	if op.namesRecording {
		action.RecordingID = r.RecordingID
	}
	if r.Template == codec.MigrateSegments {
		action.DestinationID = r.DestinationID
	} else if op.kind == ActionReplicate && r.Template != codec.StopReplication {
		action.RecordingID = r.DestinationID
	}
	principal := r.Session.Principal()
	if err := s.cfg.Authorize(principal, action); err != nil {
		s.warn(fmt.Errorf("refused %q a request to %s (template %d): %w", principal, op.kind, r.Template, err))
		return control.Refusal(archive.CodeUnauthorized, "unauthorised action: %v", err)
	}
	return nil
}

// guardControlStreams keeps a remote client from recording the archive's request streams, which carry
// others' credentials, and from replaying into them, which would let it pass for a local client.
func (s *Server) guardControlStreams(r control.Request) error {
	channel, err := channels.Parse(r.Channel)
	if err != nil || isLocal(r) {
		return nil //nolint:nilerr // the operation refuses a bad channel, if it takes one
	}
	own, _ := channels.Parse(s.ControlChannel())
	isControl := r.StreamID == s.cfg.LocalControlStreamID
	if channel.IsUDP() {
		isControl = r.StreamID == s.cfg.ControlStreamID && channel.Port() == own.Port()
	}
	if isControl {
		return control.Refusal(archive.CodeUnauthorized, "stream %d of %s carries the archive's requests: use another stream id", r.StreamID, r.Channel)
	}
	return nil
}

func isLocal(r control.Request) bool { return r.Image.SourceIdentity() == "aeron:ipc" }

var storeCodes = []struct {
	err  error
	code archive.ErrorCode
}{
	{store.ErrUnknown, archive.CodeUnknownRecording},
	{store.ErrActive, archive.CodeActiveRecording},
	{store.ErrPosition, archive.CodeInvalidPosition},
	{store.ErrExtension, archive.CodeInvalidExtension},
	{store.ErrNoSpace, archive.CodeStorageSpace},
}

// withCode gives an error of the store its code in the protocol.
func withCode(err error) error {
	for _, known := range storeCodes {
		if errors.Is(err, known.err) {
			return control.Refusal(known.code, "%v", err)
		}
	}
	return err
}
