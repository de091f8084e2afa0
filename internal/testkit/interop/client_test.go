//go:build interop

package interop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/monitor"
)

// behaviours is what our client does alike on every driver.
var behaviours = []struct {
	name string
	test func(*scene)
}{
	{"send-and-receive", sendAndReceive},
	{"claim-gather-and-batch", claimGatherAndBatch},
	{"back-pressure", backPressure},
	{"image-life", imageLife},
	{"refusal", refusal},
	{"counters", userCounters},
	{"counter-views", counterViews},
	{"invoker", invoker},
	{"session-and-position", sessionAndPosition},
	{"spy", spy},
	{"send-destinations", sendDestinations},
	{"receive-destinations", receiveDestinations},
	{"response-channel", responseChannel},
	{"reject", reject},
	{"revoke", revoke},
	{"abort", abort},
	{"subscriber-leaves", subscriberLeaves},
	{"next-session-id", nextSessionID},
	{"consume-and-drain", consumeAndDrain},
}

func TestClientOnEveryDriver(t *testing.T) {
	suite := func(t *testing.T, with peer.Implementation) {
		d := testenv.Driver(t, with.Driver, testenv.Namespace(t), "aeron.enable.experimental.features=true", "aeron.timer.interval=20ms")
		for i, b := range behaviours {
			t.Run(b.name, func(t *testing.T) {
				b.test(&scene{t, patiently(t), d, connect(t, d, aeron.Config{}), int32(20000 + 10*i)})
			})
		}
		t.Run("driver-death", func(t *testing.T) { driverDeath(t, d) })
	}
	t.Run("ours", func(t *testing.T) { suite(t, ours) })
	eachUpstream(t, []string{peer.JarVar, peer.OldJarVar}, suite)
}

// A scene is one behaviour on one driver. It has a stream id and ten ports to itself.
type scene struct {
	t      *testing.T
	ctx    context.Context
	driver *peer.Driver
	client *aeron.Client
	stream int32
}

const ipc = "aeron:ipc"

func (s *scene) address(n int32) string { return fmt.Sprintf("127.0.0.1:%d", s.stream+n) }
func (s *scene) udp(n int32) string     { return "aeron:udp?endpoint=" + s.address(n) }

func (s *scene) publish(channel string) *aeron.ExclusivePublication {
	s.t.Helper()
	return must(s.client.AddExclusivePublication(s.ctx, channel, s.stream))(s.t)
}

func (s *scene) subscribe(channel string) *aeron.Subscription {
	s.t.Helper()
	return must(s.client.AddSubscription(s.ctx, channel, s.stream))(s.t)
}

// watch subscribes, and reports images as they come and go.
func (s *scene) watch(channel string) (sub *aeron.Subscription, came, went chan *aeron.Image) {
	came, went = make(chan *aeron.Image, 16), make(chan *aeron.Image, 16)
	return must(s.client.AddSubscriptionWith(s.ctx, channel, s.stream, aeron.SubscriptionConfig{
		OnAvailableImage:   func(image *aeron.Image) { came <- image },
		OnUnavailableImage: func(image *aeron.Image) { went <- image },
	}))(s.t), came, went
}

func next[T any](s *scene, events chan T) (event T) {
	s.t.Helper()
	select {
	case event = <-events:
	case <-s.ctx.Done():
		s.t.Fatalf("gave up waiting for a %T", event)
	}
	return event
}

func (s *scene) expect(sub *aeron.Subscription, want string) (m aeron.Message) {
	s.t.Helper()
	if check(s.t, sub.Receive(s.ctx, &m)); string(m.Data) != want {
		s.t.Fatalf("got %.40q, want %.40q", m.Data, want)
	}
	return m
}

// carry sends a message once every subscription has an image, and expects it on each.
func (s *scene) carry(pub *aeron.ExclusivePublication, text string, subs ...*aeron.Subscription) {
	s.t.Helper()
	for _, sub := range subs {
		eventually(s.t, "an image", func() bool { return sub.ImageBySessionID(pub.SessionID()) != nil })
	}
	must(pub.Send(s.ctx, []byte(text)))(s.t)
	for _, sub := range subs {
		s.expect(sub, text)
	}
}

// lacks checks that a call failed for want of a feature exactly if the driver is older than 1.minor.
func (s *scene) lacks(minor int, err error) bool {
	s.t.Helper()
	driver, since := must(monitor.New(s.driver.Dir).Driver())(s.t), fmt.Sprintf("1.%d", minor)
	if driver.Native || driver.Version >= since {
		check(s.t, err)
		return false
	}
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), since) {
		s.t.Fatalf("driver %s gave %v, want an error that asks for %s", driver.Version, err, since)
	}
	return true
}

func sendAndReceive(s *scene) {
	for _, channel := range []string{ipc, s.udp(0), "aeron:udp?endpoint=239.1.1.1:20001|interface=127.0.0.1"} {
		const count = 1500
		sub, pub := s.subscribe(channel), must(s.client.AddPublication(s.ctx, channel, s.stream))(s.t)
		sent := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < count && err == nil; i++ {
				_, err = pub.Send(s.ctx, numbered(i))
			}
			sent <- err
		}()
		for i := range count {
			s.expect(sub, string(numbered(i)))
		}
		check(s.t, <-sent)
		// Upstream's driver takes seconds to confirm one UDP stream among several.
		brief, cancel := context.WithTimeout(s.ctx, time.Second)
		if err := pub.Flush(brief); !errors.Is(err, aeron.ErrUnconfirmed) {
			check(s.t, pub.Flush(s.ctx))
		}
		cancel()
	}
}

func consumeAndDrain(s *scene) {
	const count = 1500
	subs, pubs := []*aeron.Subscription{s.subscribe(ipc), s.subscribe(s.udp(0))}, []*aeron.ExclusivePublication{s.publish(ipc), s.publish(s.udp(0))}
	sent, enough, total := make(chan error, len(pubs)), errors.New("enough"), 0
	var consumers []aeron.Consumer
	for i, pub := range pubs {
		go func() {
			var err error
			for n := 0; n < count && err == nil; n++ {
				_, err = pub.Send(s.ctx, numbered(n))
			}
			sent <- err
		}()
		n := 0
		consumers = append(consumers, aeron.Consumer{Subscription: subs[i], Handler: func(data []byte, h *aeron.Header) error {
			if !bytes.Equal(data, numbered(n)) || h.SessionID() != pub.SessionID() {
				return fmt.Errorf("message %d differs", n)
			}
			if n, total = n+1, total+1; total == len(pubs)*count {
				return enough
			}
			return nil
		}})
	}
	if err := s.client.Consume(s.ctx, consumers...); !errors.Is(err, enough) {
		s.t.Fatal(err)
	}
	check(s.t, errors.Join(<-sent, <-sent))

	var got []string
	for _, text := range []string{"consumed", "drained"} {
		must(pubs[0].Send(s.ctx, []byte(text)))(s.t)
	}
	keep := func(data []byte, _ *aeron.Header) error {
		if got = append(got, string(data)); len(got) == 1 {
			return enough
		}
		return nil
	}
	if err := subs[0].Consume(s.ctx, keep); !errors.Is(err, enough) {
		s.t.Fatal(err)
	}
	if check(s.t, subs[0].Drain(s.ctx, keep)); strings.Join(got, " ") != "consumed drained" {
		s.t.Errorf("got %q", got)
	}
}

func claimGatherAndBatch(s *scene) {
	sub, pub := s.subscribe(ipc), s.publish(ipc)
	check(s.t, pub.WaitConnected(s.ctx))
	eventually(s.t, "room", func() bool { return pub.AvailableWindow() > 0 })
	aborted := must(pub.TryClaim(100))(s.t)
	aborted.Abort()
	claim := must(pub.TryClaim(7))(s.t)
	copy(claim.Bytes(), "claimed")
	claim.SetReservedValue(42)
	check(s.t, claim.Commit())
	must(pub.OfferV([]byte("gath"), []byte("ered")))(s.t)
	if n, _, err := pub.OfferBatch([][]byte{[]byte("one"), nil}); n != 2 || err != nil {
		s.t.Fatalf("the batch took %d messages: %v", n, err)
	}
	if m := s.expect(sub, "claimed"); m.ReservedValue != 42 || m.SessionID != pub.SessionID() {
		s.t.Errorf("got %+v", m)
	}
	must(pub.SendV(s.ctx, []byte("sent "), []byte("in parts")))(s.t)
	for _, want := range []string{"gathered", "one", "", "sent in parts"} {
		s.expect(sub, want)
	}
}

func backPressure(s *scene) {
	pub, msg := s.publish("aeron:ipc?term-length=64k"), bytes.Repeat([]byte("x"), 992)
	if _, err := pub.Offer(msg); err != aeron.ErrNotConnected {
		s.t.Fatalf("with no subscriber: %v", err)
	}
	sub := s.subscribe(ipc)
	const fit = 32 // in half a term
	for range fit {
		must(pub.Send(s.ctx, msg))(s.t)
	}
	brief, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := pub.Send(brief, msg); !errors.Is(err, aeron.ErrBackPressured) || !errors.Is(err, context.DeadlineExceeded) {
		s.t.Fatalf("with a full window: %v", err)
	}
	for range fit {
		s.expect(sub, string(msg))
	}
	s.carry(pub, "room again", sub)
}

func imageLife(s *scene) {
	for _, channel := range []string{ipc, s.udp(0)} {
		sub, came, went := s.watch(channel)
		pub := s.publish(channel)
		image := next(s, came)
		s.carry(pub, "last", sub)
		check(s.t, pub.Close())
		if next(s, went) != image || image.SessionID() != pub.SessionID() || image.Reason() != aeron.ImageEndOfStream {
			s.t.Errorf("%s: the image of session %d ended with %v", channel, image.SessionID(), image.Reason())
		}
	}
}

func refusal(s *scene) {
	must(s.client.AddPublication(s.ctx, "aeron:ipc?term-length=64k", s.stream))(s.t)
	_, err := s.client.AddPublication(s.ctx, "aeron:ipc?term-length=128k", s.stream)
	if refused := new(aeron.DriverError); !errors.As(err, &refused) || !strings.Contains(refused.Message, "term") {
		s.t.Fatalf("a clash of term lengths gave %v", err)
	}
	s.carry(s.publish(s.udp(0)), "the client lives on", s.subscribe(s.udp(0)))
}

func userCounters(s *scene) {
	const typeID = 1234
	counter := must(s.client.AddCounter(s.ctx, typeID, []byte("key"), "orders"))(s.t)
	counter.Set(7)
	seen := func() (found monitor.Counter) {
		for _, c := range must(monitor.New(s.driver.Dir).Counters())(s.t) {
			if c.TypeID == typeID {
				found = c
			}
		}
		return found
	}
	if c := seen(); c.Value != 7 || c.Label != "orders" || string(c.Key) != "key" || c.OwnerID != s.client.ID() {
		s.t.Errorf("the driver holds %+v", c)
	}
	check(s.t, counter.Close())
	eventually(s.t, "the counter to go", func() bool { return seen().TypeID == 0 })

	must(s.client.AddStaticCounter(s.ctx, typeID, nil, "total", 99))(s.t).Set(5)
	check(s.t, s.client.Close())
	if v := must(connect(s.t, s.driver, aeron.Config{}).AddStaticCounter(s.ctx, typeID, nil, "total", 99))(s.t).Get(); v != 5 {
		s.t.Errorf("the static counter came back as %d", v)
	}
}

func counterViews(s *scene) {
	const typeID = 1235
	added := make(chan [2]int64, 16)
	reader := connect(s.t, s.driver, aeron.Config{OnAvailableCounter: func(registrationID int64, id int32) {
		added <- [2]int64{registrationID, int64(id)}
	}})
	defer reader.Close()
	must(s.client.AddCounter(s.ctx, typeID, []byte("other"), "other"))(s.t)
	counter := must(s.client.AddCounter(s.ctx, typeID, []byte("key, and more"), "orders"))(s.t)
	counter.Set(7)
	counter.SetReferenceID(8)
	event := next(s, added)
	for event[0] != counter.RegistrationID() {
		event = next(s, added)
	}
	view, _ := reader.CounterByID(int32(event[1]))
	if found, _ := reader.FindCounter(typeID, []byte("key")); found != view {
		s.t.Errorf("found counter %d by its key, and %d by its id", found.ID(), view.ID())
	}
	if must(view.Get())(s.t) != 7 || must(view.ReferenceID())(s.t) != 8 || must(view.OwnerID())(s.t) != s.client.ID() ||
		must(view.Label())(s.t) != "orders" || view.RegistrationID() != counter.RegistrationID() {
		s.t.Errorf("the view of counter %d differs from it", view.ID())
	}
	check(s.t, counter.Close())
	eventually(s.t, "the counter to be freed", func() bool { return view.Err() == aeron.ErrCounterFreed })

	// The driver's own counters can be read too.
	sub, pub := s.subscribe(s.udp(0)), s.publish(s.udp(0))
	s.carry(pub, "moves the position", sub)
	position, _ := reader.CounterByID(sub.ImageBySessionID(pub.SessionID()).PositionCounterID())
	status, _ := reader.CounterByID(sub.StatusCounterID())
	bytesSent, _ := reader.CounterByID(0)
	if must(position.Get())(s.t) != pub.Position() || must(status.Get())(s.t) != int64(aeron.ChannelActive) || bytesSent.Err() != nil {
		s.t.Error("the driver's counters differ from the stream")
	}
}

func invoker(s *scene) {
	driven := connect(s.t, s.driver, aeron.Config{UseInvoker: true})
	pending := driven.AsyncAddExclusivePublication(ipc, s.stream)
	var pub *aeron.ExclusivePublication
	eventually(s.t, "the publication", func() (done bool) {
		must(driven.DoWork())(s.t)
		var err error
		pub, done, err = pending.Poll()
		check(s.t, err)
		return done
	})
	s.carry(pub, "driven by hand", s.subscribe(ipc))
}

func sessionAndPosition(s *scene) {
	const session, position, termLength = 7, 5<<16 + 4096, 1 << 16
	channel := must(aeron.ParseChannelURI(s.udp(0)))(s.t)
	all, one := s.subscribe(channel.String()), s.subscribe(channel.WithSessionID(session).String())
	s.carry(s.publish(channel.String()), "from another session", all)
	s.carry(s.publish(channel.WithSessionID(session).WithInitialPosition(position, 100, termLength).String()), "mine", one, all)
	if joined := one.ImageBySessionID(session).JoinPosition(); joined != position || one.ImageCount() != 1 {
		s.t.Errorf("joined at %d, with %d images", joined, one.ImageCount())
	}
}

func spy(s *scene) {
	pub := s.publish(s.udp(0) + "|ssc=true")
	s.carry(pub, "overheard", s.subscribe("aeron-spy:"+s.udp(0)))
	check(s.t, pub.Flush(s.ctx))
}

func sendDestinations(s *scene) {
	pub := s.publish("aeron:udp?control-mode=manual|fc=max")
	subs := []*aeron.Subscription{s.subscribe(s.udp(0)), s.subscribe(s.udp(1)), s.subscribe(s.udp(2))}
	check(s.t, pub.AddDestination(s.ctx, s.udp(0)))
	check(s.t, pub.AddDestination(s.ctx, s.udp(1)))
	id := must(pub.AddDestinationReturningID(s.ctx, s.udp(2)))(s.t)
	s.carry(pub, "to all three", subs...)
	check(s.t, pub.RemoveDestination(s.ctx, s.udp(1)))
	check(s.t, pub.RemoveDestinationByID(s.ctx, id))
	s.carry(pub, "to the one that is left", subs[0])
}

func receiveDestinations(s *scene) {
	sub := s.subscribe("aeron:udp?control-mode=manual")
	for _, channel := range []string{s.udp(0), s.udp(1), ipc} {
		check(s.t, sub.AddDestination(s.ctx, channel))
		s.carry(s.publish(channel), "by "+channel, sub)
	}
	check(s.t, sub.RemoveDestination(s.ctx, s.udp(0)))
	eventually(s.t, "a socket to close", func() bool { return len(sub.LocalAddresses()) == 1 })
}

func responseChannel(s *scene) {
	responses := "aeron:udp?control-mode=response|control=" + s.address(1)
	requests, came, _ := s.watch(s.udp(0))
	replies := s.subscribe(responses)
	s.carry(s.publish(fmt.Sprintf("%s|response-correlation-id=%d", s.udp(0), replies.RegistrationID())), "question", requests)
	s.carry(s.publish(fmt.Sprintf("%s|response-correlation-id=%d", responses, next(s, came).CorrelationID())), "answer", replies)
}

func reject(s *scene) {
	complaints := make(chan aeron.PublicationError, 1)
	publisher := connect(s.t, s.driver, aeron.Config{OnPublicationError: func(e aeron.PublicationError) {
		select {
		case complaints <- e:
		default:
		}
	}})
	_, came, _ := s.watch(s.udp(0))
	pub := must(publisher.AddPublication(s.ctx, s.udp(0), s.stream))(s.t)
	check(s.t, pub.WaitConnected(s.ctx))
	check(s.t, next(s, came).Reject(s.ctx, "not welcome"))
	if e := next(s, complaints); e.Message != "not welcome" || e.Code != aeron.CodeImageRejected || e.RegistrationID != pub.RegistrationID() {
		s.t.Errorf("the publisher heard %+v", e)
	}
}

func revoke(s *scene) {
	for _, channel := range []string{ipc, s.udp(0)} {
		sub, _, went := s.watch(channel)
		pub := s.publish(channel)
		s.carry(pub, "before", sub)
		if s.lacks(48, pub.Revoke()) {
			s.carry(pub, "still open", sub)
		} else if image := next(s, went); image.Reason() != aeron.ImageRevoked {
			s.t.Errorf("%s: the image ended with %v", channel, image.Reason())
		}
	}
}

func abort(s *scene) {
	sub, _, went := s.watch(ipc)
	pub := s.publish(ipc)
	must(pub.Send(s.ctx, []byte("accepted")))(s.t)
	aborted := make(chan error, 1)
	go func() { aborted <- pub.Abort(s.ctx) }()
	s.expect(sub, "accepted")
	if reason := next(s, went).Reason(); !s.lacks(48, <-aborted) && reason != aeron.ImageAborted && reason != aeron.ImageRevoked {
		s.t.Errorf("the image ended with %v", reason)
	}
}

func subscriberLeaves(s *scene) {
	sub, pub := s.subscribe(ipc), s.publish(ipc)
	s.carry(pub, "read", sub)
	check(s.t, pub.Flush(s.ctx))
	must(pub.Send(s.ctx, []byte("unread")))(s.t)
	check(s.t, sub.Close())
	if err := pub.Flush(s.ctx); !errors.Is(err, aeron.ErrNotConnected) {
		s.t.Errorf("Flush gave %v", err)
	}
}

func nextSessionID(s *scene) {
	id, err := s.client.NextSessionID(s.ctx, s.stream)
	if s.lacks(49, err) {
		return
	}
	if pub := s.publish(fmt.Sprintf("aeron:ipc?session-id=%d", id)); pub.SessionID() != id {
		s.t.Errorf("asked for session %d and got %d", id, pub.SessionID())
	}
}

func driverDeath(t *testing.T, d *peer.Driver) {
	ctx := patiently(t)
	client := must(aeron.Connect(ctx, aeron.Config{Dir: d.Dir, DriverTimeout: 3 * time.Second}))(t)
	defer client.Close()
	sub := must(client.AddSubscription(ctx, ipc, 1))(t)
	d.Kill()
	if err := sub.Receive(ctx, new(aeron.Message)); !errors.Is(err, aeron.ErrDriverLost) {
		t.Errorf("Receive gave %v", err)
	}
	if err := sub.Consume(ctx, func([]byte, *aeron.Header) error { return nil }); !errors.Is(err, aeron.ErrDriverLost) {
		t.Errorf("Consume gave %v", err)
	}
}
