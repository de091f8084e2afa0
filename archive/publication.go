package archive

import (
	"context"
	"errors"
	"fmt"

	"github.com/aeron/aeron"
)

// maxBacklog is how many bytes of the stream Send runs ahead of the recording.
const maxBacklog = 8 << 20

// PublicationConfig configures a [Publication].
type PublicationConfig struct {
	// Driver and Archive say how to connect. The publication has connections of its own, so that it can replace them.
	Driver  aeron.Config
	Archive Config
	// Name identifies the recording among those of the stream id. It is stored as the alias of the recording's channel.
	Name string
	// Channel and StreamID are where to publish.
	Channel  string
	StreamID int32
	// RemoteChannel is what an archive on another driver subscribes to: for unicast
	// and multicast, the same as Channel. Leave it empty if the archive uses this driver.
	RemoteChannel string
}

// Publication publishes messages to a stream that an archive records. It is safe for any number of goroutines.
//
// It keeps each message until that is recorded. When the archive or the driver restarts, it extends the recording
// from a new session, and publishes again what the recording lacks, at the same positions. A [Subscription] gets
// each message once; a plain subscriber of the live stream may get those messages twice.
type Publication struct {
	supervisor  supervisor[session]
	cfg         PublicationConfig
	channel     aeron.ChannelURI
	source      aeron.ChannelURI // what the archive subscribes to
	recordingID int64
	sending     turn // held while a message is published and added to the backlog
	backlog     backlog
	events      events

	// Only the supervisor's goroutine uses these, once it has started.
	session    *session
	sessionIDs [2]int32 // of the sessions that may have written the end of the recording
}

// OpenPublication carries on the latest recording that has the name and stream id, or starts one.
// It fails with [CodeActiveRecording] if another publisher is still writing to that after Config.Timeout.
// Cancelling ctx afterwards does not affect the publication.
func OpenPublication(ctx context.Context, cfg PublicationConfig) (*Publication, error) {
	p := &Publication{cfg: cfg, sending: newTurn()}
	if err := p.parseChannels(); err != nil {
		return nil, err
	}
	p.supervisor.init(cfg.Driver, p.events.listen(cfg.Archive.withDefaults()))
	if err := p.supervisor.start(ctx, p.begin, p.carryOn); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Publication) parseChannels() (err error) {
	if p.cfg.Name == "" {
		return errors.New("archive: a publication needs a Name, by which it finds its recording again")
	}
	if p.channel, err = parseChannel("Channel", p.cfg.Channel); err != nil {
		return err
	}
	p.source = p.channel
	if p.cfg.RemoteChannel != "" {
		if p.source, err = parseChannel("RemoteChannel", p.cfg.RemoteChannel); err != nil {
			return err
		}
	} else if p.channel.Media() == "udp" {
		p.channel = withDefault(p.channel, "ssc", "true") // the archive, as a spy, is subscriber enough
	}
	if p.channel.Get("session-id") != "" {
		return errors.New("archive: Channel cannot have a session-id, because each restart needs a new session")
	}
	if p.source = p.source.WithAlias(p.cfg.Name); p.source.Err() != nil || p.source.Get("alias") != p.cfg.Name {
		return fmt.Errorf("archive: the Name %q cannot be the alias of a channel", p.cfg.Name)
	}
	return nil
}

// Send publishes a copy of msg, and returns the stream position after it. It waits for room, and while the archive
// or the driver is away. If it fails, it has published nothing. [Publication.WaitRecorded] tells when the message is stored.
func (p *Publication) Send(ctx context.Context, msg []byte) (position int64, err error) {
	if recorded, published := p.backlog.span(); published-recorded > maxBacklog {
		if err := p.WaitRecorded(ctx, published-maxBacklog/2); err != nil {
			return 0, err
		}
	}
	for {
		s, err := p.supervisor.await(ctx)
		if err != nil {
			return 0, err
		}
		if err := p.sending.take(ctx); err != nil {
			return 0, err
		}
		if position, err = s.pub.Send(ctx, msg); err == nil {
			p.backlog.add(msg, position)
		}
		p.sending.release()
		if err == nil || ctx.Err() != nil || errors.Is(err, aeron.ErrMessageTooLong) || errors.Is(err, aeron.ErrMaxPositionExceeded) {
			return position, err
		}
		p.supervisor.withdraw(s)
		s.end(err)
	}
}

// WaitRecorded waits until the archive has written the stream up to a position that Send returned.
//
// That survives the death of any process. On upstream's Archive it survives a power cut only
// if aeron.archive.file.sync.level and aeron.archive.catalog.file.sync.level are 1 or 2; their default is 0.
func (p *Publication) WaitRecorded(ctx context.Context, position int64) error {
	if published := p.Position(); position > published {
		return fmt.Errorf("archive: position %d is past the last message, which ends at %d", position, published)
	}
	var pause backoff
	for {
		if recorded, _ := p.backlog.span(); recorded >= position {
			return nil
		}
		s, err := p.supervisor.await(ctx)
		if err != nil {
			return err
		}
		recorded, err := s.archive.RecordedPosition(ctx, p.recordingID)
		switch {
		case err == nil && p.backlog.trim(recorded):
			p.supervisor.progressed()
		case err != nil && ctx.Err() == nil:
			p.supervisor.withdraw(s)
			s.end(err)
		default:
			_ = pause.sleep(ctx) // await returns the context's error
		}
	}
}

// RecordingID returns the id of the recording.
func (p *Publication) RecordingID() int64 { return p.recordingID }

// Position returns the stream position after all that has been published. At first it is the end of the recording.
func (p *Publication) Position() int64 {
	_, published := p.backlog.span()
	return published
}

// Err returns nil, or why the publication has stopped.
func (p *Publication) Err() error { return p.supervisor.err() }

// Close waits for up to Config.Timeout until all that was published is recorded, and
// ends the stream. It returns an error if some messages are not known to be recorded.
func (p *Publication) Close() error {
	if errors.Is(p.Err(), aeron.ErrClosed) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.supervisor.cfg.Timeout)
	defer cancel()
	err := p.WaitRecorded(ctx, p.Position())
	p.supervisor.close()
	if err != nil {
		recorded, published := p.backlog.span()
		return fmt.Errorf("archive: recording %d may lack positions %d to %d: %w", p.recordingID, recorded, published, err)
	}
	return nil
}
