package channels

import (
	"errors"
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/receive/congestion"
	"github.com/aeron/aeron/driver/internal/receive/netimage"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/lossreport"
)

var errUnwanted = errors.New("the image's subscribers have gone")

// image is a [streams.Image] and the endpoint that it arrives on.
type image struct {
	*streams.Image
	endpoint      *receiveEndpoint
	wantsResponse bool
}

// addImage answers the receiver's request for an image.
func (r *Registry) addImage(e *receiveEndpoint, w receiver.ImageWanted) {
	setup := w.Setup
	refuse := func(err error) {
		refusal := receiver.RefuseImage{Endpoint: e.id, Stream: setup.Stream}
		if !errors.Is(err, errUnwanted) {
			refusal.Reason = "the session was refused: " + err.Error()
			r.cfg.Report(fmt.Errorf("a session of stream %d was refused: %w: channel=%s", setup.StreamID, err, e.params.Text))
		}
		r.cfg.ToReceiver(refusal)
	}
	if err := r.budget.admit(e, setup); err != nil {
		refuse(err)
		return
	}
	id := r.cfg.NextID()
	var pending resource.PendingLog
	r.cfg.Tasks.Submit(task.Dependencies{}, func(t *task.Task) error {
		sub := r.cfg.Streams.SubscriptionFor(e.scope, setup.StreamID, setup.SessionID)
		if sub == nil {
			return errUnwanted
		}
		if err := r.budget.checkCounters(); err != nil {
			return err
		}
		logParams := e.imageLogParams(id, w, sub)
		log, err := pending.Await(t, r.cfg.Logs, logParams)
		if err != nil {
			return err
		}
		if err := r.startImage(e, w, sub, log, logParams); err != nil {
			return err
		}
		pending.Keep()
		return nil
	}, func(err error) {
		if err != nil {
			e.endSession(setup.StreamID)
			r.budget.release(setup)
			refuse(err)
		}
	})
}

// upstreamGroupWindow is upstream's default window. Under fc=min and fc=tagged, upstream's
// sender never waits for a newcomer whose window is less than half of the group's.
const upstreamGroupWindow = 128 << 10

// imageWindow returns the window of a new image. By default it is small enough, in a group that
// upstream sends to, for upstream's receivers to join that group later.
func (e *receiveEndpoint) imageWindow(w receiver.ImageWanted) int32 {
	// Older senders do not mark a group's setups.
	group := w.Setup.Group || w.Multicast || !e.params.Control.IsZero() && e.params.Mode != params.ModeResponse
	if group && !w.Setup.Extended && e.params.WindowIsDefault() {
		return min(e.window(w.Setup), upstreamGroupWindow)
	}
	return e.window(w.Setup)
}

// imageLogParams describes the log of an image whose first subscription is sub.
func (e *receiveEndpoint) imageLogParams(id int64, w receiver.ImageWanted, sub *streams.Subscription) logbuf.Params {
	setup, own, a := w.Setup, e.params, sub.Params
	return logbuf.Params{
		Kind: logbuf.KindImage, RegistrationID: id, SessionID: setup.SessionID, StreamID: setup.StreamID,
		InitialTermID: setup.InitialTermID, TermLength: int(setup.TermLength), MTU: int(setup.MTU),
		Position: logbuf.NewGeometry(setup.InitialTermID, int(setup.TermLength)).Position(setup.TermID, setup.TermOffset),
		Sparse:   a.Sparse, ReceiverWindow: int(e.imageWindow(w)),
		SendBuffer: logbuf.SocketBuffer{Configured: own.SndBuf}, ReceiveBuffer: logbuf.SocketBuffer{Configured: own.RcvBuf},
		UntetheredWindowLimit: own.Untethered.WindowLimit, UntetheredLinger: own.Untethered.Linger, UntetheredResting: own.Untethered.Resting,
		Group:    a.Group == "true" || a.Group == "infer" && (w.Multicast || setup.Group),
		Response: setup.WantsResponse, Rejoin: a.Rejoin, Reliable: a.Reliable, Tether: a.Tether,
	}
}

// startImage allocates an image's counters, attaches its subscribers, and hands it to the receiver.
func (r *Registry) startImage(e *receiveEndpoint, w receiver.ImageWanted, sub *streams.Subscription, log *resource.Log, p logbuf.Params) error {
	s, own, source, group := r.cfg.Settings, e.params, w.Source.String(), r.cfg.Counters.NewGroup()
	stream := counters.Stream{RegistrationID: p.RegistrationID, SessionID: p.SessionID, StreamID: p.StreamID, Channel: sub.Params.Text}
	owner := sub.Client.ID
	config := netimage.Config{
		ID: p.RegistrationID, Setup: w.Setup, Log: log.Log, Subscribers: log.Consumers(r.cfg.Counters.Values()),
		Counters: netimage.Counters{
			HighWaterMark: group.AddAt(stream.Spec(counters.TypeReceiverHWM, owner), p.Position),
			Position:      group.AddAt(stream.Spec(counters.TypeReceiverPosition, owner), p.Position),
			NAKsSent:      group.Add(stream.Spec(counters.TypeReceiverNAKs, owner)),
		},
		Loss: r.cfg.Loss.Recorder(lossreport.Stream{SessionID: p.SessionID, StreamID: p.StreamID, Channel: own.Text, Source: source}),
		Congestion: congestion.Config{
			MaxWindow: int32(p.ReceiverWindow), Cubic: own.CongestionControl == "cubic",
			InitialRTT: s.CubicInitialRTT, MeasureRTT: s.CubicMeasureRTT, TCPMode: s.CubicTCPMode,
		},
		NAKDelay: own.NAKDelay, Group: p.Group, Reliable: p.Reliable, Rejoin: p.Rejoin,
	}
	if own.WindowIsDefault() {
		config.Congestion.Widest = w.Setup.TermLength / 2
	}
	if config.Congestion.Cubic {
		config.Congestion.RTT = group.Add(stream.NamedSpec(counters.TypePerImage, "rcv-cc-cubic-rtt", owner))
		config.Congestion.Window = group.Add(stream.NamedSpec(counters.TypePerImage, "rcv-cc-cubic-wnd", owner))
	}
	if w.Peer != nil {
		group.AddAt(counters.PeerSpec(p.RegistrationID, owner, w.Peer.Name), 1)
	}
	if err := group.Check(); err != nil {
		return err
	}
	id := p.RegistrationID
	tellReceiver := func() { r.cfg.ToReceiver(receiver.SubscribersChanged{ID: id}) }
	m := r.cfg.Streams.AddImage(streams.ImageConfig{
		Log: log, Counters: group, Rebuilt: config.Counters.Position, Window: p.ReceiverWindow,
		Scope: e.scope, Source: source, Untethered: own.Untethered,
		OnReadersChanged: tellReceiver,
		OnFree: func() {
			delete(r.images, id)
			r.budget.release(w.Setup)
		},
	})
	r.images[id] = &image{Image: m, endpoint: e, wantsResponse: w.Setup.WantsResponse}
	log.SetActiveTransports(1)
	log.GrowAhead(config.Counters.HighWaterMark.Get, tellReceiver)
	m.Offer()
	r.cfg.ToReceiver(receiver.AddImage{Endpoint: e.id, Config: config})
	return nil
}

// endImage releases an image that the receiver has stopped using.
func (r *Registry) endImage(m *image) {
	m.endpoint.endSession(m.Log.StreamID())
	m.End()
}

// RejectImage has an image refuse its sender, and reports whether there is such an image.
func (r *Registry) RejectImage(id int64, reason string) bool {
	if r.images[id] == nil {
		return false
	}
	r.cfg.ToReceiver(receiver.Reject{ID: id, Reason: reason})
	return true
}
