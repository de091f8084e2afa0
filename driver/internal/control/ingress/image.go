package ingress

import (
	"errors"
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/control/tether"
	"github.com/aeron/aeron/driver/internal/receive/congestion"
	"github.com/aeron/aeron/driver/internal/receive/netimage"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/lossreport"
)

var errUnwanted = errors.New("the image's subscribers have gone")

// image is a log that the receiver fills from one remote session.
type image struct {
	endpoint      *endpoint
	log           *resource.Log
	consumers     logbuf.Consumers
	counters      core.Counters
	rebuilt       counters.Counter
	subscribers   *tether.Set
	topics        []subs.Topic
	window        int
	wantsResponse bool
	freeAt        clock.Mono // set once it has ended
}

// addImage answers the receiver's request for an image.
func (r *Registry) addImage(e *endpoint, w receiver.ImageWanted) {
	env, setup := r.Env, w.Setup
	refuse := func(err error) {
		if !errors.Is(err, errUnwanted) {
			env.Errors.Report(err)
		}
		r.Send(receiver.RefuseImage{Endpoint: e.ID, Stream: setup.Stream})
	}
	if err := r.budget.admit(env.Settings, r.Memory, e, setup); err != nil {
		refuse(err)
		return
	}
	id, topics := env.CnC.ToDriver.NextCorrelationID(), subs.Topics(setup.StreamID, setup.SessionID, e.Scope)
	var order resource.Order
	env.Tasks.Submit(task.Order{}, func(t *task.Task) error {
		sub := r.Index.Any(topics)
		if sub == nil {
			return errUnwanted
		}
		shape := e.imageShape(id, w, sub)
		log, err := order.Await(t, env.Logs, shape)
		if err == nil {
			err = r.startImage(e, w, sub, log, shape)
		}
		if err != nil {
			return fmt.Errorf("no image of stream %d: %w: channel=%s", setup.StreamID, err, e.params.Text)
		}
		order.Take()
		return nil
	}, func(err error) {
		if err != nil {
			e.endSession(setup.StreamID)
			r.budget.release(env.Settings, int(setup.TermLength))
			refuse(err)
		}
	})
}

// imageShape describes the log of an image whose first subscription is sub.
func (e *endpoint) imageShape(id int64, w receiver.ImageWanted, sub *subs.Subscription) logbuf.Params {
	setup, own, a := w.Setup, e.params, sub.Params
	return logbuf.Params{
		Kind: logbuf.KindImage, RegistrationID: id, SessionID: setup.SessionID, StreamID: setup.StreamID,
		InitialTermID: setup.InitialTermID, TermLength: int(setup.TermLength), MTU: int(setup.MTU),
		Position: logbuf.NewGeometry(setup.InitialTermID, int(setup.TermLength)).Position(setup.TermID, setup.TermOffset),
		Sparse:   a.Sparse, ReceiverWindow: int(e.window(setup)),
		SendBuffer: logbuf.SocketBuffer{Configured: own.SndBuf}, ReceiveBuffer: logbuf.SocketBuffer{Configured: own.RcvBuf},
		UntetheredWindowLimit: own.Untethered.WindowLimit, UntetheredLinger: own.Untethered.Linger, UntetheredResting: own.Untethered.Resting,
		Group:    a.Group == "true" || a.Group == "infer" && (w.Multicast || setup.Group),
		Response: setup.WantsResponse, Rejoin: a.Rejoin, Reliable: a.Reliable, Tether: a.Tether,
	}
}

func (r *Registry) startImage(e *endpoint, w receiver.ImageWanted, sub *subs.Subscription, log *resource.Log, shape logbuf.Params) error {
	env, own, source := r.Env, e.params, w.Source.String()
	m := &image{
		endpoint: e, log: log, consumers: log.Consumers(env.CnC.Counters.Values()), window: shape.ReceiverWindow,
		topics: subs.Topics(shape.StreamID, shape.SessionID, e.Scope), wantsResponse: w.Setup.WantsResponse,
	}
	stream := counters.Stream{RegistrationID: shape.RegistrationID, SessionID: shape.SessionID, StreamID: shape.StreamID, Channel: sub.Params.Text}
	owner := sub.Client.ID
	config := netimage.Config{
		ID: shape.RegistrationID, Setup: w.Setup, Log: log.Log, Subscribers: m.consumers,
		Counters: netimage.Counters{
			HighWaterMark: m.counters.AddAt(env, stream.Spec(counters.TypeReceiverHWM, owner), shape.Position),
			Position:      m.counters.AddAt(env, stream.Spec(counters.TypeReceiverPosition, owner), shape.Position),
			NAKsSent:      m.counters.Add(env, stream.Spec(counters.TypeReceiverNAKs, owner)),
		},
		Loss: r.Loss.Recorder(lossreport.Stream{SessionID: shape.SessionID, StreamID: shape.StreamID, Channel: own.Text, Source: source}),
		Congestion: congestion.Config{
			MaxWindow: int32(m.window), Cubic: own.CongestionControl == "cubic",
			InitialRTT: env.Settings.CubicInitialRTT, MeasureRTT: env.Settings.CubicMeasureRTT, TCPMode: env.Settings.CubicTCPMode,
		},
		NAKDelay: own.NAKDelay, Group: shape.Group, Reliable: shape.Reliable, Rejoin: shape.Rejoin,
	}
	if config.Congestion.Cubic {
		config.Congestion.RTT = m.counters.Add(env, stream.NamedSpec(counters.TypePerImage, "rcv-cc-cubic-rtt", owner))
		config.Congestion.Window = m.counters.Add(env, stream.NamedSpec(counters.TypePerImage, "rcv-cc-cubic-wnd", owner))
	}
	if err := m.counters.Check(env); err != nil {
		return err
	}
	if r.images == nil {
		r.images = make(map[int64]*image)
	}
	r.images[config.ID] = m
	r.all.Add(m)
	m.rebuilt = config.Counters.Position
	m.subscribers = tether.NewSet(env, m, log, source, own.Untethered)
	log.SetActiveTransports(1)
	log.Follow(config.Counters.HighWaterMark.Get, m.tellReceiver)
	r.Index.Offer(m.subscribers, m.topics)
	r.Send(receiver.AddImage{Endpoint: e.ID, Config: config})
	return nil
}

func (m *image) ended() bool { return m.freeAt != 0 }

// Accepting implements [tether.Stream]. An image that has nothing more to give
// takes no subscribers.
func (m *image) Accepting() bool {
	slowest, _, _ := m.consumers.Span()
	return !m.ended() && m.log.Reason() != logbuf.ReasonTimedOut && min(slowest, m.JoinPosition()) < m.log.EndOfStream()
}

// JoinPosition implements [tether.Stream].
func (m *image) JoinPosition() int64 { return m.rebuilt.Get() }

// SubscribersChanged implements [tether.Stream].
func (m *image) SubscribersChanged() {
	if m.ended() {
		m.freeIfUnused()
		return
	}
	// The receiver ends an image that nobody wants, even if somebody then does.
	if index := m.endpoint.registry.Index; index.Any(m.topics) == nil {
		index.Retract(m.subscribers, m.topics)
	}
	m.tellReceiver()
}

func (m *image) tellReceiver() {
	m.endpoint.registry.Send(receiver.SubscribersChanged{ID: m.log.RegistrationID()})
}

// linger withdraws an image that the receiver has let go of. Its counters stay
// until the subscribers must have heard, which takes upstream's clients longer.
func (m *image) linger() {
	r := m.endpoint.registry
	wait := r.Env.Settings.TimerInterval
	if m.subscribers.AnyForeign() {
		wait = r.Env.Settings.ImageLivenessTimeout
	}
	m.freeAt = r.Env.Now.Mono.Add(wait)
	m.endpoint.endSession(m.log.StreamID())
	r.Index.Retract(m.subscribers, m.topics)
	m.subscribers.Withdraw()
	m.freeIfUnused()
}

func (m *image) freeIfUnused() {
	r := m.endpoint.registry
	if m.subscribers.Len() > 0 && r.Env.Now.Mono < m.freeAt {
		return
	}
	delete(r.images, m.log.RegistrationID())
	r.all.Remove(m)
	r.budget.release(r.Env.Settings, m.log.TermLength())
	m.subscribers.Clear()
	m.counters.Free(r.Env)
	m.log.Delete()
}

func (m *image) tick() {
	if m.ended() {
		m.freeIfUnused()
		return
	}
	_, fastest, _ := m.consumers.Span()
	m.subscribers.Tick(fastest, m.window)
}
