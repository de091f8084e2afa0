package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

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
	sending     turn   // held while a message is published and added to the backlog
	claimed     []byte // a copy of the claim that is being committed
	backlog     backlog
	published   atomic.Int64 // the position after the last message
	recorded    *watermark
	relay       relay

	// Only the supervisor's goroutine uses these, once it has started.
	session    *session
	sessionIDs [2]int32 // of the sessions that may have written the end of the recording
}

// OpenPublication carries on the latest recording that has the name and stream id, or starts one.
// It fails with [CodeActiveRecording] if another publisher is still writing to that after Config.Timeout.
// Cancelling ctx afterwards does not affect the publication.
func OpenPublication(ctx context.Context, cfg PublicationConfig) (*Publication, error) {
	p := &Publication{cfg: cfg, sending: newTurn(), recorded: newWatermark()}
	if err := p.parseChannels(); err != nil {
		return nil, err
	}
	p.supervisor.init(cfg.Driver, p.relay.listen(cfg.Archive.withDefaults()), p.recorded.refresh)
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
	for {
		if p.backlogIsFull() {
			if err := p.WaitRecorded(ctx, p.Position()-maxBacklog); err != nil {
				return 0, err
			}
		}
		s, err := p.supervisor.await(ctx)
		if err != nil {
			return 0, err
		}
		if err := p.sending.take(ctx); err != nil {
			return 0, err
		}
		if position, err = s.pub.Send(ctx, msg); err == nil {
			p.keep(msg, position)
		}
		p.sending.release()
		if err == nil || ctx.Err() != nil || !p.interrupted(s, err) {
			return position, err
		}
	}
}

// Offer is Send without the wait. If the error is [aeron.Retryable], try again: it is [aeron.ErrNotConnected]
// while the archive or the driver is away, and [aeron.ErrBackPressured] while another goroutine is publishing.
func (p *Publication) Offer(msg []byte) (position int64, err error) {
	s, err := p.tryBegin()
	if err != nil {
		return 0, err
	}
	defer p.sending.release()
	if position, err = s.pub.Offer(msg); err != nil {
		return 0, p.refusal(s, err)
	}
	p.keep(msg, position)
	return position, nil
}

// tryBegin takes the turn to publish, and returns the session to publish on.
func (p *Publication) tryBegin() (*session, error) {
	if err := p.Err(); err != nil {
		return nil, err
	}
	s := p.supervisor.current.Load()
	if s == nil {
		return nil, aeron.ErrNotConnected
	} else if p.backlogIsFull() || !p.sending.tryTake() {
		return nil, aeron.ErrBackPressured
	}
	return s, nil
}

// backlogIsFull reports whether publishing must wait for the recording.
func (p *Publication) backlogIsFull() bool {
	return p.Position()-p.recorded.get() > maxBacklog && p.Position()-p.recorded.refresh() > maxBacklog
}

// keep adds a message that has been published to the backlog. The caller holds the turn.
func (p *Publication) keep(msg []byte, position int64) {
	if !p.backlog.fits(len(msg)) {
		p.backlog.grow(len(msg), p.recorded.refresh())
	}
	p.backlog.add(msg, position)
	p.published.Store(position)
}

// interrupted reports whether an error from publishing is one that a new session cures. If so, it ends the session.
func (p *Publication) interrupted(s *session, err error) bool {
	if s.pub.Err() == nil || errors.Is(err, aeron.ErrMaxPositionExceeded) {
		return false
	}
	p.supervisor.withdraw(s)
	s.end(err)
	return true
}

// refusal returns the error for a call that has published nothing and does not wait.
func (p *Publication) refusal(s *session, err error) error {
	if p.interrupted(s, err) {
		return cmp.Or(p.Err(), aeron.ErrNotConnected)
	}
	return err
}

// WaitRecorded waits until the archive has stored the stream up to a position that Send returned. By default our archive
// has then synced it to disk. Upstream's has only if aeron.archive.file.sync.level and aeron.archive.catalog.file.sync.level are 1 or 2.
func (p *Publication) WaitRecorded(ctx context.Context, position int64) error {
	if published := p.Position(); position > published {
		return fmt.Errorf("archive: position %d is past the last message, which ends at %d", position, published)
	}
	if err := p.recorded.await(ctx, p.supervisor.life, position); err != nil {
		return p.supervisor.explain(err)
	}
	return nil
}

// RecordingID returns the id of the recording.
func (p *Publication) RecordingID() int64 { return p.recordingID }

// Position returns the stream position after all that has been published. At first it is the end of the recording.
func (p *Publication) Position() int64 { return p.published.Load() }

// IsConnected reports whether the archive is recording the stream now.
func (p *Publication) IsConnected() bool { return p.supervisor.current.Load() != nil && p.Err() == nil }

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
	if recorded, published := p.recorded.get(), p.Position(); recorded < published {
		return fmt.Errorf("archive: recording %d may lack positions %d to %d: %w", p.recordingID, recorded, published, cmp.Or(err, aeron.ErrClosed))
	}
	return nil
}
