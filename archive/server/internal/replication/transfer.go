package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
)

var errRecordingEnded = errors.New("the recording has stopped")

// transfer extends the destination with a replay from a position, until that has brought all that was asked for, or has merged.
func (r *Replication) transfer(ctx context.Context, position int64) error {
	p, channel := &r.plan, r.plan.channel
	if !p.responds() {
		session := r.from.SessionID // which the live stream has
		if !p.merges() && p.SessionID != codec.None {
			session = p.SessionID
		}
		channel = channel.WithSessionID(session)
	}
	channel, destination, err := r.subscribe(ctx, channel)
	if err != nil {
		return err
	}
	if err := r.startReplay(ctx, channel, position); err != nil {
		return err
	}
	if !p.merges() {
		r.to.AwaitPosition(ctx, p.DestinationID, min(orNever(p.Position), orNever(r.from.StopPosition)))
		return cmp.Or(context.Cause(ctx), errRecordingEnded)
	}
	if r.image == nil {
		return errors.New("the source's replay ended before the merge")
	}
	if position, err = r.merge(ctx, r.image, destination); err == nil {
		r.merged = true
		r.signal(archive.SignalMerge, position)
	}
	return err
}

func orNever(position int64) int64 {
	if position == codec.None {
		return math.MaxInt64
	}
	return position
}

// subscribe has the destination wait for a replay on a channel, and returns the channel with its port. For
// a live stream or a tagged subscription to share the image, the replay comes through a manual destination, which it also returns.
func (r *Replication) subscribe(ctx context.Context, channel aeron.ChannelURI) (_ aeron.ChannelURI, destination string, err error) {
	p, listen := &r.plan, channel.With("rejoin", false)
	if p.merges() || p.tagged() {
		tag := func(given int64) int64 {
			if given == codec.None {
				return r.id
			}
			return given
		}
		listen = listen.Without("endpoint").WithControlMode("manual").With("tags", fmt.Sprint(tag(p.ChannelTag), ",", tag(p.SubscriptionTag)))
		uri := aeron.UDPChannel().WithEndpoint(channel.Get("endpoint"))
		if iface := channel.Get("interface"); iface != "" {
			uri = uri.WithInterface(iface)
		}
		destination = uri.String()
	}
	if r.subscription, err = r.to.Extend(p.DestinationID, listen.String(), r.from.StreamID, r.relay); err != nil {
		return channel, "", err
	}
	var others []string
	if destination != "" {
		others = r.subscription.LocalAddresses()
		if err := r.subscription.AddDestination(ctx, destination); err != nil {
			return channel, "", err
		}
	}
	if host, port, _ := net.SplitHostPort(channel.Get("endpoint")); port == "0" {
		bound := slices.DeleteFunc(r.subscription.LocalAddresses(), func(address string) bool { return slices.Contains(others, address) })
		if len(bound) == 0 {
			return channel, "", fmt.Errorf("the driver does not say which port it chose for %s", channel)
		}
		_, port, _ = net.SplitHostPort(bound[0])
		channel = channel.WithEndpoint(net.JoinHostPort(host, port))
	}
	return channel, destination, nil
}

// startReplay asks the source for its replay, and waits until the destination records it.
func (r *Replication) startReplay(ctx context.Context, channel aeron.ChannelURI, position int64) error {
	p := &r.plan
	if p.merges() {
		channel = channel.With("linger", 0).With("eos", false) // the live stream carries on where the replay ends
	}
	cfg := archive.ReplayConfig{
		RecordingID: p.RecordingID, Position: position, Channel: channel.String(), StreamID: r.from.StreamID,
		FileIOMaxLength: p.FileIOMaxLength, SubscriptionID: r.subscription.RegistrationID(),
	}
	if p.Position != codec.None {
		cfg.Length = p.Position - position
	}
	id, err := r.source.StartReplay(ctx, cfg)
	if err != nil {
		return err
	}
	r.replayID = id
	select {
	case <-r.extended:
		r.image = r.subscription.ImageBySessionID(int32(id))
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(p.settings.Timeout):
		return fmt.Errorf("the source's replay did not arrive on %s in %v", channel, p.settings.Timeout)
	}
}

// relay takes a signal or an error from the recording. Until the replication is over, the recording's end is for it to report.
func (r *Replication) relay(m codec.Response) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.over:
		r.to.Send(m)
	case m.Template == codec.ControlResponse:
		if m.Code == codec.CodeError {
			r.end(&archive.Error{Code: archive.ErrorCode(m.Result), Message: m.Text})
		}
	case m.Signal == int32(archive.SignalStop) && r.stop == nil:
		r.stop = &m
		r.end(errRecordingEnded)
	case m.Signal == int32(archive.SignalExtend):
		r.to.Send(m)
		select {
		case <-r.extended:
		default:
			close(r.extended)
		}
	}
}
