package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
)

// session is one publication of the driver, with the archive's subscription to it.
type session struct {
	pub            *aeron.ExclusivePublication
	archive        *Client
	subscriptionID int64
	recording      chan int64 // receives the recording's id once the archive has joined the stream
	life           context.Context
	end            context.CancelCauseFunc
}

// relay passes the archive's signals and late errors to the session that they are about.
type relay struct {
	mu      sync.Mutex // held while a session is requested, because its signal may overtake the reply
	session *session
	program callbacks // the program's own, which may block
}

// listen returns cfg with callbacks that also tell the current session.
func (e *relay) listen(cfg Config) Config {
	onSignal, onError := cfg.OnSignal, cfg.OnError
	cfg.OnSignal = func(signal Signal) {
		if s := e.about(signal.SubscriptionID); s != nil && signal.Kind == SignalStop {
			s.end(fmt.Errorf("archive: recording %d stopped at position %d", signal.RecordingID, signal.Position))
		} else if s != nil {
			select {
			case s.recording <- signal.RecordingID:
			default:
			}
		}
		e.program.add(func() { onSignal(signal) })
	}
	cfg.OnError = func(err *Error) {
		if s := e.about(err.ID); s != nil {
			s.end(err)
		}
		e.program.add(func() { onError(err) })
	}
	return cfg
}

func (e *relay) about(subscriptionID int64) *session {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.session == nil || e.session.subscriptionID != subscriptionID {
		return nil
	}
	return e.session
}

// begin opens the first session, on the latest recording of the name or on a new one.
func (p *Publication) begin(ctx context.Context) error {
	r, err := p.supervisor.archive.RecordingByName(ctx, p.cfg.Name, p.cfg.StreamID)
	if errors.Is(err, CodeUnknownRecording) {
		p.session, err = p.create(ctx)
	} else if err == nil {
		p.session, err = p.takeOver(ctx, r.ID)
	}
	if err != nil {
		return err
	}
	position := p.session.pub.Position()
	p.backlog.forgotten = position
	p.published.Store(position)
	p.recorded.raise(position)
	return nil
}

// create opens a session on a new recording. If another publisher has just started one of
// the same name, the later gives way: it would hide the earlier from subscribers.
func (p *Publication) create(ctx context.Context) (s *session, err error) {
	archive := p.supervisor.archive
	p.recordingID = codec.None
	if s, p.recordingID, err = p.record(ctx, p.channel); err != nil {
		return nil, err
	}
	named, err := archive.recordingsNamed(ctx, p.cfg.Name, p.cfg.StreamID)
	if err != nil || named[0].ID == p.recordingID {
		return s, err
	}
	s.end(nil)
	s.pub.Close()
	ctx, caller := context.WithoutCancel(ctx), ctx // each step has a timeout, and the recording must not stay
	if _, err = p.awaitStop(ctx); err == nil {
		err = archive.StopAllReplays(ctx, p.recordingID)
	}
	if err == nil {
		_, err = archive.PurgeRecording(ctx, p.recordingID)
	}
	if err != nil {
		return nil, fmt.Errorf("archive: two publishers have started the name %q; purge the empty recording %d: %w", p.cfg.Name, p.recordingID, err)
	}
	return p.takeOver(caller, named[0].ID)
}

// takeOver opens a session at the end of a recording that an earlier publisher wrote.
func (p *Publication) takeOver(ctx context.Context, recordingID int64) (*session, error) {
	p.recordingID = recordingID
	r, err := p.awaitStop(ctx)
	if err != nil {
		return nil, err
	}
	s, _, err := p.record(ctx, continuing(p.channel, r, r.StopPosition))
	return s, err
}

// carryOn offers a session to Send until it fails. After the first, each session extends the recording.
func (p *Publication) carryOn(ctx context.Context) (err error) {
	s := p.session
	if p.session = nil; s == nil {
		if s, err = p.extend(ctx); err != nil {
			return err
		}
	}
	p.recorded.counter.Store(s.archive.positionCounter(p.recordingID, s.pub.SessionID()))
	p.supervisor.offer(s)
	s.end(p.track(ctx, s))
	p.supervisor.withdraw(s)
	s.pub.Close()
	return context.Cause(s.life)
}

// track learns how far a session has been recorded whenever that is wanted, until the session fails.
func (p *Publication) track(ctx context.Context, s *session) error {
	ctx, cancel := within(ctx, s.life)
	defer cancel(nil)
	p.recorded.demand() // the previous session may have left a waiter unanswered
	for p.recorded.awaitDemand(ctx) == nil {
		if known := p.recorded.get(); known < p.Position() {
			recorded, err := s.archive.awaitRecorded(ctx, p.recordingID, s.pub.SessionID(), known, nil)
			if err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			p.recorded.raise(recorded)
		}
	}
	return context.Cause(ctx)
}

// extend opens a session at the end of the recording, and publishes the backlog on it.
func (p *Publication) extend(ctx context.Context) (*session, error) {
	r, err := p.awaitStop(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(p.sessionIDs[:], r.SessionID) {
		return nil, fmt.Errorf("%w: another publisher has written to recording %d", ErrHistoryLost, r.ID)
	}
	p.sessionIDs[0] = r.SessionID
	missing, err := p.unrecorded(ctx, r)
	if err != nil {
		return nil, err
	}
	start := r.StopPosition
	if len(missing) > 0 && missing[0].start(r.MTU) < start { // the recording ends inside a message
		start = missing[0].start(r.MTU)
		if _, err := p.supervisor.archive.TruncateRecording(ctx, r.ID, start); err != nil {
			return nil, err
		}
	}
	s, _, err := p.record(ctx, continuing(p.channel, r, start))
	if err != nil {
		return nil, err
	}
	ctx, cancel := within(ctx, s.life)
	defer cancel(nil)
	for _, m := range missing {
		if err := republish(ctx, s.pub, m.data, m.start(r.MTU), m.position); err != nil {
			s.end(err)
			s.pub.Close()
			return nil, context.Cause(s.life)
		}
	}
	return s, nil
}

// unrecorded returns the messages that a stopped recording lacks. They stay valid until the next session is offered.
func (p *Publication) unrecorded(ctx context.Context, r Recording) ([]sent, error) {
	// A Send or a claim on the last session may still be under way. Any later one fails, and leaves the backlog alone.
	if err := p.sending.take(ctx); err != nil {
		return nil, err
	}
	defer p.sending.release()
	if recorded := p.backlog.lastUpTo(p.recorded.get()); r.StopPosition < recorded {
		return nil, fmt.Errorf("%w: recording %d ends at %d, but %d was recorded", ErrHistoryLost, r.ID, r.StopPosition, recorded)
	}
	p.recorded.raise(r.StopPosition)
	return slices.Collect(p.backlog.after(r.StopPosition)), nil
}

// republish puts a message back between the positions that it had. Padding may have come
// before it: from an aborted claim, or from a longer message that did not fit the term.
func republish(ctx context.Context, pub *aeron.ExclusivePublication, msg []byte, start, end int64) error {
	for pause := (backoff{}); pub.Position() < start; {
		length := int(min(start-pub.Position(), int64(pub.TermLength())-int64(pub.TermOffset()), int64(pub.MaxMessageLength())))
		_, err := pub.AppendPadding(length - aeron.HeaderLength)
		if aeron.Retryable(err) {
			err = pause.sleep(ctx)
		}
		if err != nil {
			return err
		}
	}
	position, err := pub.Send(ctx, msg)
	if err == nil && position != end {
		err = fmt.Errorf("%w: the message that ended at %d now ends at %d", ErrHistoryLost, end, position)
	}
	return err
}

// continuing returns the channel of a publication that carries on a recording from a position.
func continuing(channel aeron.ChannelURI, r Recording, position int64) aeron.ChannelURI {
	return channel.WithMTU(r.MTU).WithInitialPosition(position, r.InitialTermID, r.TermLength)
}

// awaitStop describes the recording once the archive has read the previous session to its end.
func (p *Publication) awaitStop(ctx context.Context) (Recording, error) {
	var pause backoff
	for deadline := time.Now().Add(p.supervisor.cfg.Timeout); ; {
		r, err := p.supervisor.archive.Recording(ctx, p.recordingID)
		if err != nil || !r.Active() {
			return r, err
		}
		if time.Now().After(deadline) {
			return r, &Error{CodeActiveRecording, fmt.Sprintf("session %d is still writing to recording %d", r.SessionID, r.ID), codec.None}
		}
		if pause.sleep(ctx) != nil {
			return r, ctx.Err()
		}
	}
}

// record adds a publication, waits until the archive is recording it, and returns the recording's id.
func (p *Publication) record(ctx context.Context, channel aeron.ChannelURI) (*session, int64, error) {
	pub, err := p.supervisor.driver.AddExclusivePublication(ctx, channel.String(), p.cfg.StreamID)
	if err != nil {
		return nil, 0, err
	}
	p.sessionIDs[1] = pub.SessionID()
	s := &session{pub: pub, archive: p.supervisor.archive, recording: make(chan int64, 1)}
	s.life, s.end = context.WithCancelCause(s.archive.life)
	source := Source{p.source.WithSessionID(pub.SessionID()).String(), p.cfg.StreamID, p.cfg.RemoteChannel != "", true}

	p.relay.mu.Lock()
	if p.relay.session = s; p.recordingID == codec.None {
		s.subscriptionID, err = s.archive.StartRecording(ctx, source)
	} else {
		s.subscriptionID, err = s.archive.ExtendRecording(ctx, p.recordingID, source)
	}
	p.relay.mu.Unlock()
	if err == nil {
		select {
		case id := <-s.recording:
			return s, id, nil
		case <-s.life.Done():
		case <-ctx.Done():
		case <-time.After(p.supervisor.cfg.Timeout):
		}
		err = cmp.Or(ctx.Err(), context.Cause(s.life), errors.New("archive: the archive does not receive "+source.Channel+"; one on another driver needs RemoteChannel"))
		// The subscription would otherwise wait for this session until the archive restarts.
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = s.archive.StopSubscription(cleanup, s.subscriptionID)
	}
	s.end(err)
	pub.Close()
	return nil, 0, err
}
