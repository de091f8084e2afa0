//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/testkit/linkmodel"
	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/workload"
)

const (
	mbit = linkmodel.Mbit

	linkRound   = 20  // times the usual length
	linkSettle  = 7   // times the usual length, for which a flood runs before each round
	quietRate   = 200 // messages a second
	shallow     = 64 << 10
	deep        = 1 << 20
	floodStream = 1
)

// A linkLoad is a flood across an emulated link. Draining a slow link would take longer than a
// round, so the flood never ends, and each round reads how far its subscriber has come.
type linkLoad struct {
	link      linkmodel.Config
	sizes     []int
	neighbour string // the congestion control of a TCP flow on the same link, if there is one
	quiet     bool   // another stream carries a few round trips
}

// path describes a link by its round trip.
func path(rate int64, roundTripMs int64, queue int) linkmodel.Config {
	return linkmodel.Config{Rate: rate, Delay: time.Duration(roundTripMs) * time.Millisecond / 2, Queue: queue}
}

func linkCells(seed uint64) []cell {
	full, mix := size(fullDatagram), mixedSizes(seed, usualMix)
	over := func(name string, l linkLoad, goals ...goal) cell {
		sides := []side{l.side(ours, ours, ours), l.side(theirC, theirC, theirC), l.side(theirJava, theirJava, theirJava)}
		return cell{name: "link/" + name, sides: sides, goals: goals, stretch: linkRound, steady: true}
	}
	alone := func(name string, link linkmodel.Config, sizes []int) cell {
		return over(name, linkLoad{link: link, sizes: sizes}, goodput.shown(), dropped.shown())
	}
	beside := func(name, algorithm string, link linkmodel.Config) cell {
		quarter := float64(link.Rate) / 4
		return over(name, linkLoad{link: link, sizes: full, neighbour: algorithm}, goodput.reaches(quarter), tcpGoodput.reaches(quarter), dropped.shown())
	}
	toUpstream := func(name, upstream string, link linkmodel.Config) cell {
		l := linkLoad{link: link, sizes: full}
		c := over(name, l, goodput.times(1), dropped.reaches(0.05))
		c.sides = []side{l.side("Go to "+upstream, ours, upstream), l.side(upstream, upstream, upstream)}
		return c
	}
	lan, wan, far := path(100*mbit, 0, shallow), path(100*mbit, 20, shallow), path(100*mbit, 150, shallow)
	lossy := wan
	lossy.Loss = 0.01
	return []cell{
		over("100M", linkLoad{link: lan, sizes: full}, goodput.reaches(80*mbit), dropped.reaches(0.05)),
		beside("100M-beside-cubic", "cubic", lan),
		beside("100M-beside-bbr", "bbr", lan),
		over("100M-20ms", linkLoad{link: wan, sizes: full}, goodput.reaches(70*mbit), dropped.reaches(0.1)),
		over("100M-150ms", linkLoad{link: far, sizes: full}, goodput.reaches(50*mbit), dropped.reaches(0.1)),
		over("100M-20ms-quiet-stream", linkLoad{link: path(100*mbit, 20, deep), sizes: full, quiet: true}, p99.times(1), p50.shown(), goodput.shown()),
		alone("more-100M-mixed-1300", lan, mix),
		alone("more-100M-20ms-loss-1-percent", lossy, full),
		alone("more-100M-300ms", path(100*mbit, 300, shallow), full),
		alone("more-5M-60ms-mixed-200", path(5*mbit, 60, 32<<10), mixedSizes(seed, 200)),
		alone("more-30M-40ms-mixed-1300", path(30*mbit, 40, 256<<10), mix),
		alone("more-500M-4ms-mixed-20000", path(500*mbit, 4, 256<<10), mixedSizes(seed, 20_000)),
		beside("more-100M-20ms-beside-cubic", "cubic", wan),
		beside("more-100M-20ms-beside-bbr", "bbr", wan),
		beside("more-100M-20ms-deep-beside-cubic", "cubic", path(100*mbit, 20, deep)),
		toUpstream("more-100M-to-c", theirC, lan),
		toUpstream("more-100M-20ms-to-java", theirJava, wan),
	}
}

// side has one implementation send, and another receive.
func (l linkLoad) side(label, from, to string) side {
	return side{label, []string{from, to}, func(ctx context.Context, r *rig) (trial, error) {
		s := &linkSession{linkLoad: l, rig: r, implementations: [2]string{from, to}}
		return trial{prepare: s.prepare, round: s.round}, s.open(ctx)
	}}
}

// A linkSession is a linkLoad that is running on a rig. Its arrays hold the sending end first.
type linkSession struct {
	linkLoad

	rig             *rig
	implementations [2]string
	networks        [2]*netns.Namespace
	dirs            [2]string
	emulator        *emulator
	read            counters.Counter // the position of the flood's subscriber
	pingers         workload.Pair
	tcp             *neighbour
}

func (s *linkSession) open(ctx context.Context) (err error) {
	r := s.rig
	r.settle = linkSettle*r.length + 4*s.link.Delay
	for i := range s.networks {
		if err := r.isolate(); err != nil {
			return err
		}
		s.networks[i] = r.network
		if s.dirs[i], err = r.driver(ctx, s.implementations[i], nil); err != nil {
			return err
		}
	}
	if s.emulator, err = emulate(s.networks[0], s.networks[1], s.link, r.seed); err != nil {
		return unavailable{err}
	}
	r.cleanups = append(r.cleanups, func() { _ = s.emulator.close() })
	flooders, err := s.connect(ctx, floodStream)
	if err == nil {
		err = s.findSubscriber()
	}
	if err == nil && s.quiet {
		if s.pingers, err = s.connect(ctx, floodStream+1); err == nil {
			err = s.pingers.Reverse().Open(ctx, linkRoute(netns.AddrA, floodStream+2))
		}
	}
	if err != nil {
		return err
	}
	return flooders.StartFlood(workload.Flood{
		Send: "send", Receive: "receive", Sizes: s.sizes, Senders: 1, SendIdle: workload.Backoff, ReceiveIdle: workload.Backoff, ReadWhole: true,
	})
}

func linkRoute(to string, stream int) workload.Route {
	channel := fmt.Sprintf("aeron:udp?endpoint=%s:%d", to, 4000+stream)
	return workload.Route{Stream: stream, Publishers: 1, Publish: channel, Subscribe: []string{channel}}
}

// connect starts a worker at each end, with a stream between them.
func (s *linkSession) connect(ctx context.Context, stream int) (pair workload.Pair, err error) {
	for i, w := range []*workload.Worker{&pair.A, &pair.B} {
		if *w, err = s.rig.worker(s.implementations[i], s.dirs[i], nil); err != nil {
			return pair, err
		}
	}
	return pair, pair.Open(ctx, linkRoute(netns.AddrB, stream))
}

// findSubscriber must be called while the receiving driver has only one.
func (s *linkSession) findSubscriber() error {
	file, err := cnc.Open(s.dirs[1], false)
	if err != nil {
		return err
	}
	s.rig.cleanups = append(s.rig.cleanups, func() { _ = file.Mapping.Unmap() })
	for id, typeID := range file.Counters.All() {
		if typeID == counters.TypeSubscriberPosition {
			s.read, err = file.Counters.Counter(id)
			return err
		}
	}
	return errors.New("the receiving driver has no subscriber position")
}

func (s *linkSession) prepare(ctx context.Context) (err error) {
	if s.neighbour != "" {
		if s.tcp, err = startNeighbour(ctx, s.networks[0], s.networks[1], s.neighbour); err == nil {
			s.rig.cleanups = append(s.rig.cleanups, s.tcp.stop)
		}
	}
	return err
}

func (s *linkSession) round(ctx context.Context, length time.Duration) (r result, err error) {
	tcpBytes := func() int64 { return 0 }
	if s.tcp != nil {
		defer s.tcp.stop()
		tcpBytes = s.tcp.received.Load
	}
	s.emulator.takeCounts()
	start, position, tcpStart := time.Now(), s.read.Get(), tcpBytes()
	r.figures = map[figure]float64{}
	if s.quiet {
		ping := workload.Ping{API: "poll", Size: 32, Rate: quietRate, PingIdle: workload.Backoff, EchoIdle: workload.Backoff}
		samples, err := s.pingers.Latency(ctx, ping, length)
		if err != nil {
			return r, err
		}
		r = latencyResult(samples)
	} else if err := pause(ctx, length); err != nil {
		return r, err
	}
	bitsPerByte := 8 / time.Since(start).Seconds()
	r.figures[goodput] = float64(s.read.Get()-position) * payloadShare(s.sizes) * bitsPerByte
	r.figures[tcpGoodput] = float64(tcpBytes()-tcpStart) * bitsPerByte
	r.figures[dropped] = s.emulator.takeCounts().DroppedShare()
	return r, nil
}

// payloadShare returns how much of a log is payload, and not headers or alignment.
func payloadShare(sizes []int) float64 {
	const header, alignment = 32, 32
	var payload, log int
	for _, size := range sizes {
		fragments := (size + fullFragment - 1) / fullFragment
		payload, log = payload+size, log+fragments*header+(size+alignment-1)&^(alignment-1)
	}
	return float64(payload) / float64(log)
}
