// Package replication copies a recording from another archive, as a client of it. The copy is an
// ordinary extension of a recording: its stream is the source's replay, and perhaps then the live stream.
package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
)

// Destination is the archive that stores the copy.
type Destination interface {
	// Stopped returns the positions and the stream's identity of a recording, or an error if that is unknown or active.
	Stopped(recordingID int64) (archive.Recording, error)
	// Adopt gives an empty, stopped recording the source's description, and returns its id. With codec.None it makes a new one.
	Adopt(recordingID int64, source archive.Recording) (int64, error)
	// Extend subscribes to a stream that extends a recording. The subscription
	// ends with the recording, and passes report the signals and errors that are meant for a client.
	Extend(recordingID int64, channel string, streamID int32, report func(codec.Response)) (*aeron.Subscription, error)
	// StopSubscription ends that subscription, if it has not ended, and returns once it has made its last report.
	StopSubscription()
	// AwaitPosition returns once an active recording has stored its stream up to a position, or has stopped, or ctx has ended.
	AwaitPosition(ctx context.Context, recordingID, position int64)
	// Send sends a signal or an error to the client that asked for the replication.
	Send(codec.Response)
	// Forget makes the replication's id unknown. It is called before the last signals.
	Forget()
}

// ErrStopped is the cause with which to end a replication's context when a client asks for that. It is not reported.
var ErrStopped = errors.New("the replication was stopped")

// Replication is one run of a [Plan].
type Replication struct {
	id     int64
	plan   Plan
	client *aeron.Client
	to     Destination

	source       *archive.Client
	sourceError  chan error
	from         archive.Recording // the source's, as first described
	subscription *aeron.Subscription
	replayID     int64 // until the replay is known to be complete
	image        *aeron.Image
	merged       bool

	end      context.CancelCauseFunc
	extended chan struct{} // closed when the recording has started

	mu   sync.Mutex
	stop *codec.Response // the recording's last signal, which is held back until the replication's
	over bool            // the replication has sent its last signal
}

// Run replicates until that is done, fails, or life ends. It returns the error that it has sent to the client.
func Run(life context.Context, id int64, plan Plan, client *aeron.Client, to Destination) error {
	r := &Replication{
		id: id, plan: plan, client: client, to: to, replayID: codec.None,
		sourceError: make(chan error, 1), extended: make(chan struct{}),
	}
	ctx, end := context.WithCancelCause(life)
	defer end(nil)
	r.end = end
	err := r.connect(ctx)
	if err == nil {
		err = r.replicate(ctx)
	}
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return r.finish(life, err)
}

func (r *Replication) connect(ctx context.Context) error {
	cfg, err := r.plan.resolve(ctx)
	if err == nil {
		cfg.ClientName = fmt.Sprint("replication-", r.id)
		cfg.OnError = func(err *archive.Error) {
			select {
			case r.sourceError <- err:
			default:
			}
			r.end(err)
		}
		r.source, err = archive.Connect(ctx, r.client, cfg)
	}
	if err != nil {
		return &archive.Error{Code: archive.CodeReplicationConnection, Message: fmt.Sprintf("cannot connect to the source archive on %s: %v", r.plan.Channel, err)}
	}
	go func() {
		<-r.source.Done()
		r.end(r.source.Err())
	}()
	return nil
}

func (r *Replication) replicate(ctx context.Context) (err error) {
	r.from, err = r.source.Recording(ctx, r.plan.RecordingID)
	if errors.Is(err, archive.CodeUnknownRecording) { // upstream's tests match this text
		return &archive.Error{Code: archive.CodeUnknownRecording, Message: fmt.Sprint("unknown src recording id ", r.plan.RecordingID)}
	} else if err != nil {
		return err
	}
	if err := r.plan.check(r.from); err != nil {
		return err
	}
	position, err := r.prepare()
	switch stop := r.plan.Position; {
	case err != nil:
		return err
	case r.from.StopPosition == position || r.from.StopPosition == r.from.StartPosition:
		r.signal(archive.SignalSync, r.from.StopPosition)
		return nil
	case stop == position:
		return nil
	case stop != codec.None && stop < position:
		return &archive.Error{Code: archive.CodeInvalidPosition, Message: fmt.Sprintf("recording %d is at %d, past the stop position %d", r.plan.DestinationID, position, stop)}
	}
	return r.transfer(ctx, position)
}

// prepare makes or checks the destination, and returns its stop position.
func (r *Replication) prepare() (position int64, err error) {
	id := r.plan.DestinationID
	if id != codec.None {
		have, err := r.to.Stopped(id)
		switch from := r.from; {
		case err != nil:
			return 0, err
		case have.StartPosition == have.StopPosition:
		case from.StartPosition != from.StopPosition && (have.InitialTermID != from.InitialTermID || have.TermLength != from.TermLength || have.StreamID != from.StreamID):
			return 0, &archive.Error{Code: archive.CodeInvalidExtension, Message: fmt.Sprintf(
				"recording %d is of another stream than the source's recording %d: the stream id, initial term id or term length differs", id, from.ID)}
		case have.InitialTermID == from.InitialTermID && have.StopPosition < from.StartPosition:
			return 0, &archive.Error{Code: archive.CodeInvalidPosition, Message: fmt.Sprintf(
				"recording %d ends at %d, but the source's recording %d now starts at %d", id, have.StopPosition, from.ID, from.StartPosition)}
		default:
			return have.StopPosition, nil
		}
	}
	adopted, err := r.to.Adopt(id, r.from)
	if err != nil {
		return 0, err
	}
	if r.plan.DestinationID = adopted; id == codec.None {
		r.signal(archive.SignalReplicate, r.from.StartPosition)
	}
	return r.from.StartPosition, nil
}

// finish releases what the replication holds, and sends its last signals in the order that upstream's clients expect.
func (r *Replication) finish(ctx context.Context, err error) error {
	reached := r.stopRecording()
	synced := !r.from.Active() && reached != codec.None && reached >= r.from.StopPosition
	if complete := synced || r.plan.Position != codec.None && reached >= r.plan.Position; complete {
		err, r.replayID = nil, codec.None
	} else if err == errRecordingEnded {
		err = r.whyEnded(ctx, reached)
	}
	if errors.Is(err, ErrStopped) || errors.Is(err, context.Canceled) {
		err = nil
	}
	r.leaveSource()
	r.to.Forget()

	r.mu.Lock()
	defer r.mu.Unlock()
	if synced {
		r.signal(archive.SignalSync, reached)
	}
	if err != nil {
		refusal, ok := errors.AsType[*archive.Error](err)
		if !ok {
			refusal = &archive.Error{Message: err.Error()}
		}
		r.to.Send(codec.Response{Template: codec.ControlResponse, Code: codec.CodeError, Result: int64(refusal.Code), Text: refusal.Message})
	}
	r.subscription, r.over = nil, true
	if r.signal(archive.SignalReplicateEnd, codec.None); r.stop != nil {
		r.to.Send(*r.stop)
	}
	return err
}

// stopRecording stops the copy, unless it is now of the live stream, and returns where it stopped or codec.None.
func (r *Replication) stopRecording() int64 {
	if r.subscription == nil || r.merged {
		return codec.None
	}
	r.to.StopSubscription()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stop == nil {
		return codec.None
	}
	return r.stop.Position
}

// whyEnded explains a recording that has stopped short by itself. It is no error if the source's has ended, or if a client stopped it.
func (r *Replication) whyEnded(ctx context.Context, reached int64) error {
	reason := aeron.ImageEndOfStream // of a replay so short that its image was never seen
	if r.image != nil {
		reason = r.image.Reason()
	}
	switch {
	case (reason == aeron.ImageAvailable || reason == aeron.ImageClosed) && !r.image.IsEndOfStream():
		return nil
	case r.plan.merges():
		return fmt.Errorf("the stream ended at position %d, before the merge", reached)
	case r.from.Active() && (r.image == nil || r.image.IsEndOfStream() && !r.image.IsPublicationRevoked()):
		// A source that is shutting down ends its replays in the same way.
		_, err := r.source.StopPosition(ctx, r.from.ID)
		return err
	}
	select {
	case err := <-r.sourceError: // this says more, such as that the source is damaged
		return err
	case <-time.After(200 * time.Millisecond):
		return fmt.Errorf("the source's replay ended early, at position %d: %v", reached, reason)
	}
}

func (r *Replication) leaveSource() {
	if r.source == nil {
		return
	}
	if r.replayID != codec.None {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = r.source.StopReplay(ctx, r.replayID) // otherwise the source stops it on finding that its subscriber has gone
	}
	r.source.Close()
}

func (r *Replication) signal(kind archive.SignalKind, position int64) {
	m := codec.Response{Template: codec.RecordingSignal, Signal: int32(kind), RecordingID: r.plan.DestinationID, SubscriptionID: codec.None, Position: position}
	if r.subscription != nil && !r.merged {
		m.SubscriptionID = r.subscription.RegistrationID()
	}
	r.to.Send(m)
}
