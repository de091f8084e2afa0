package control

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server/internal/channels"
	"github.com/aeron/aeron/internal/counters"
)

const (
	// The answer to a login is repeated, because a subscriber that joins late would miss it.
	repeatInterval = 200 * time.Millisecond
	// maxTermLength limits the memory that a client can ask for before it has logged in.
	maxTermLength = 16 << 20
)

var errRepeat = errors.New("time to repeat the answer")

// login connects to the client and authenticates it. It returns the client's first request.
func (s *Session) login(connect Request) (Request, error) {
	cfg := &s.listener.cfg
	ctx, cancel := context.WithTimeoutCause(s.life, cfg.Timeout, fmt.Errorf("its login took over %v", cfg.Timeout))
	defer cancel()
	if err := s.openResponses(ctx, connect); err != nil {
		return Request{}, fmt.Errorf("cannot answer on %q: %w", connect.Channel, err)
	}
	s.loginID = connect.CorrelationID
	var refusal, err error
	if v := connect.Version; v>>16 != codec.ProtocolVersion>>16 {
		refusal = Refusal(archive.CodeGeneric, "invalid client version %s, archive is %s", versionText(v), versionText(codec.ProtocolVersion))
		err = refusal
	} else if s.principal, err = cfg.Authenticate(ctx, s, connect); err != nil {
		// The reason is for the operator. It could help a stranger to guess.
		refusal = Refusal(archive.CodeAuthenticationRejected, "authentication rejected")
	}
	connect.CorrelationID = s.loginID
	if refusal != nil {
		_, _ = s.repeat(ctx, func() { connect.Fail(refusal) }, func(Request) bool { return false })
		return Request{}, fmt.Errorf("its login was refused: %w", err)
	}
	if err := s.addCounter(ctx, connect.ClientInfo); err != nil {
		return Request{}, err
	}
	// A client that has been accepted owes no request, so it is given for ever once the repeats are over.
	first, err := s.repeat(ctx, func() { connect.OK(s.id) }, func(Request) bool { return true })
	if err != nil && ctx.Err() != nil && s.life.Err() == nil {
		return Request{Request: codec.Request{Template: codec.KeepAlive}}, nil
	}
	return first, err
}

func versionText(v int32) string { return fmt.Sprintf("%d.%d.%d", v>>16&0xff, v>>8&0xff, v&0xff) }

func (s *Session) openResponses(ctx context.Context, connect Request) error {
	cfg := &s.listener.cfg
	channel, err := channels.Parse(connect.Channel)
	if err != nil {
		return err
	}
	channel = channel.Stripped("term-length", "mtu", "sparse").
		WithDefault("term-length", cfg.TermLength).WithDefault("mtu", cfg.MTU).WithDefault("sparse", true)
	if n, _ := channel.Number("term-length"); n > maxTermLength {
		channel = channel.With("term-length", maxTermLength)
	}
	if channel.IsResponse() {
		channel = channel.With("response-correlation-id", s.image.CorrelationID())
	}
	if s.responses, err = channel.Publish(ctx, cfg.Client, connect.StreamID); err != nil {
		return err
	}
	if err := s.responses.WaitConnected(ctx); err != nil {
		return err
	}
	s.outbox.open(s.responses)
	return nil
}

func (s *Session) addCounter(ctx context.Context, clientInfo string) (err error) {
	cfg := &s.listener.cfg
	key := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(cfg.ArchiveID)), uint64(s.id))
	client := strings.TrimSpace(fmt.Sprintf("%s sourceIdentity=%s sessionId=%d", clientInfo, s.image.SourceIdentity(), s.image.SessionID()))
	label := CounterLabel("control-session: "+client, cfg.ArchiveID)
	if s.counter, err = cfg.Client.AddCounter(ctx, counters.TypeArchiveSessionInfo, key, label); err == nil {
		s.counter.Set(s.id)
		s.counter.SetReferenceID(s.responses.RegistrationID())
	}
	return err
}

// CounterLabel returns the label of one of an archive's counters. The name is cut to fit, and is made printable ASCII.
func CounterLabel(name string, archiveID int64) string {
	name = strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, name)
	suffix := fmt.Sprint(counters.ArchiveIDLabel, archiveID)
	return name[:min(len(name), counters.MaxLabelLength-len(suffix))] + suffix
}

// repeat calls answer at intervals, until the client sends a request that is wanted. It drops the others.
func (s *Session) repeat(ctx context.Context, answer func(), wanted func(Request) bool) (r Request, err error) {
	for err = errRepeat; err == errRepeat; {
		answer()
		interval, cancel := context.WithTimeoutCause(ctx, repeatInterval, errRepeat)
		for r, err = s.inbox.next(interval); err == nil && !wanted(r); {
			r, err = s.inbox.next(interval)
		}
		cancel()
	}
	return r, err
}

// Challenge sends the client a challenge, and returns its answer. It is for Config.Authenticate.
func (s *Session) Challenge(ctx context.Context, challenge []byte) ([]byte, error) {
	if err := s.SendPaced(codec.Response{Template: codec.Challenge, CorrelationID: s.loginID, Text: string(challenge)}); err != nil {
		return nil, err
	}
	r, err := s.repeat(ctx, func() {}, func(r Request) bool { return r.Template == codec.ChallengeResponse })
	if err != nil {
		return nil, err
	}
	s.loginID = r.CorrelationID
	return []byte(r.Credentials), nil
}
