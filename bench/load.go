//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/workload"
)

// A task is what a load measures.
type task int

const (
	flooding task = iota
	pinging
	feeding
	idling
	adding
	connecting
	counting
)

// A medium is what carries a load's messages. All but IPC have a driver at each end.
type medium int

const (
	ipc medium = iota
	unicast
	multicast
	multiDestination
)

// A host is the implementations at one end of a stream.
type host struct{ client, driver string }

// A crowd is clients that hold streams on which nothing moves.
type crowd struct {
	clients, each int
	images        bool // they are further publishers of the measured stream
}

// A load describes work for Aeron. The zero value floods IPC with exclusive Offer and Poll of 32 bytes.
type load struct {
	task     task
	medium   medium
	from, to host
	tuned    bool
	secure   bool // our drivers encrypt; upstream's cannot
	small    bool // 64 KiB terms
	crowd    crowd

	sizes                   []int // subscribers read every byte if there are several
	whole                   bool  // they do so with one size too
	bursts, pauses          []int // of a feed
	send, receive           string
	concurrent              bool
	publishers, subscribers int

	rate      int  // of pings; 0 sends them back to back
	fresh     bool // each round has new streams, so it meets their page faults
	garbage   int
	oneThread bool // GOMAXPROCS=1

	noOffload bool    // the link cuts batches into single datagrams
	loss      float64 // of single datagrams
	loseFirst bool    // the first transmission of every ping is lost
}

// on returns the load with the same implementation everywhere.
func (l load) on(implementation string) load {
	l.from = host{implementation, implementation}
	l.to = l.from
	return l
}

func (l load) side(label string) side {
	l.publishers, l.subscribers = max(l.publishers, 1), max(l.subscribers, 1)
	l.send, l.receive = cmp.Or(l.send, "offer"), cmp.Or(l.receive, "poll")
	if l.sizes == nil {
		l.sizes = []int{32}
	}
	needs := []string{l.from.client, l.from.driver, l.to.client, l.to.driver}
	return side{label, needs, func(ctx context.Context, r *rig) (trial, error) {
		s := &session{load: l, rig: r}
		return s.open(ctx)
	}}
}

func (l load) streaming() bool { return l.task == flooding || l.task == pinging || l.task == feeding }

func (l load) unsteady() bool { return l.medium == ipc && l.task == flooding }

func (l load) readsWhole() bool { return l.whole || len(l.sizes) > 1 }

func (l load) blocking() bool { return l.receive == "receive" || l.receive == "messages" }

// idle is how clients wait. They spin only where the driver has nothing to do: on two cores,
// upstream's throughput is best when its clients yield.
func (l load) idle() string {
	switch {
	case l.blocking():
		return workload.Backoff
	case l.medium == ipc && (l.task == pinging || l.task == feeding):
		return workload.Spin
	default:
		return workload.Yield
	}
}

// settings returns what differs from an implementation's defaults.
func (l load) settings(implementation string) (settings []string) {
	if l.small {
		settings = append(settings, "aeron.term.buffer.length=64k", "aeron.ipc.term.buffer.length=64k")
	}
	if !l.tuned {
		return settings
	}
	settings = append(settings, "aeron.term.buffer.length=4m", "aeron.ipc.term.buffer.length=4m")
	if implementation == ours {
		return settings
	}
	settings = append(settings, "aeron.term.buffer.sparse.file=false", "aeron.pre.touch.mapped.memory=true",
		"aeron.socket.so_sndbuf=2m", "aeron.socket.so_rcvbuf=2m", "aeron.rcv.initial.window.length=2m", "aeron.threading.mode=SHARED")
	if l.idle() == workload.Yield {
		settings = append(settings, "aeron.shared.idle.strategy=yield")
	}
	return settings
}

// A session is a load that is running on a rig.
type session struct {
	load

	rig     *rig
	dirs    [2]string
	pair    workload.Pair
	ports   []int
	streams int // the last stream id used
}

// The uses of a session's ports. Those of multi-destination subscribers follow.
const (
	forthPort = iota
	backPort
	crowdPort
	namedPorts
)

func (s *session) open(ctx context.Context) (t trial, err error) {
	if s.ports, err = freePorts(namedPorts + s.subscribers); err != nil {
		return t, err
	}
	for _, step := range []func(context.Context) error{s.makeNetwork, s.startDrivers, s.startWorkers, s.checkBaseline, s.connect, s.gatherCrowd} {
		if err := step(ctx); err != nil {
			return t, err
		}
	}
	if s.crowd.clients > 0 {
		s.rig.settle = crowdSettleTime
	}
	switch s.task {
	case flooding:
		return trial{round: s.flood, lap: s.lap()}, nil
	case pinging:
		if s.fresh {
			return trial{prepare: s.reconnect, round: s.ping}, nil
		}
		return trial{round: s.ping}, s.pingThroughLogs(ctx)
	case feeding:
		return trial{round: s.feed}, s.feedThroughLogs(ctx)
	case idling:
		return trial{round: s.rest}, nil
	case counting:
		return trial{round: s.count}, nil
	default:
		return trial{round: s.timeOpens}, nil
	}
}

func (s *session) makeNetwork(context.Context) error {
	if s.medium != multicast && !s.noOffload && s.loss == 0 && !s.loseFirst {
		return nil
	}
	if err := s.rig.isolate(); err != nil {
		return err
	}
	network := s.rig.network
	switch {
	case s.loseFirst:
		// A ping is known by its length, and its repair by a term offset that has been seen before.
		const udpHeader, frameHeader, termOffset = 8, 32, "@th,128,32"
		ping := fmt.Sprintf("udp dport %d udp length %d ", s.ports[forthPort], udpHeader+frameHeader+s.sizes[0])
		return network.Filter(ping+termOffset+" @seen accept", ping+"add @seen { "+termOffset+" } drop")
	case s.loss > 0:
		return errors.Join(network.IP("link set lo gso_max_segs 1"), network.Lose(s.loss))
	case s.noOffload:
		return network.IP("link set lo gso_max_segs 1")
	default:
		return nil
	}
}

func (s *session) startDrivers(ctx context.Context) (err error) {
	var credentials []string
	if s.secure && s.from.driver == ours {
		if credentials, err = peer.Credentials(s.rig.dir, "bench"); err != nil {
			return err
		}
	}
	s.dirs[0], err = s.rig.driver(ctx, s.from.driver, append(s.settings(s.from.driver), credentials...))
	if s.dirs[1] = s.dirs[0]; err == nil && s.medium != ipc {
		s.dirs[1], err = s.rig.driver(ctx, s.to.driver, append(s.settings(s.to.driver), credentials...))
	}
	return err
}

func (s *session) startWorker(client, dir string) (workload.Worker, error) {
	settings := s.settings(client)
	if s.oneThread {
		settings = append(settings, "gomaxprocs=1")
	}
	return s.rig.worker(client, dir, settings)
}

func (s *session) startWorkers(ctx context.Context) (err error) {
	if s.task == idling && s.crowd.clients == 0 {
		return nil
	}
	if s.pair.A, err = s.startWorker(s.from.client, s.dirs[0]); err != nil || !s.streaming() && s.medium == ipc {
		return err
	}
	if s.pair.B, err = s.startWorker(s.to.client, s.dirs[1]); err != nil || !s.streaming() {
		return err
	}
	if s.tuned && s.medium != ipc {
		return s.pinHosts(ctx)
	}
	if s.pingIdle() == workload.Spin {
		err = s.pair.A.Pin(ctx, 0)
	}
	if sleeps := s.receive == "consume" && s.to.client == ours; err == nil && s.idle() == workload.Spin && !sleeps {
		err = s.pair.B.Pin(ctx, 1)
	}
	return err
}

// checkBaseline refuses a baseline whose worker would skip the reading that ours does.
func (s *session) checkBaseline(ctx context.Context) error {
	if s.to.client != baseline || !s.readsWhole() {
		return nil
	}
	if v, err := s.pair.B.Call(ctx, "protocol"); err != nil || v[0] != workload.Protocol {
		return unavailable{errors.New("its worker does not read messages as this build's does")}
	}
	return nil
}

// pinHosts gives each end's driver and client a core between them.
func (s *session) pinHosts(ctx context.Context) error {
	if err := s.pair.Close(ctx); err != nil { // waits until the workers have started their threads
		return err
	}
	for i, p := range s.rig.processes { // both drivers, then both workers
		if err := pinProcess(p.Pid(), i%2); err != nil {
			return err
		}
	}
	return nil
}

// pingIdle is how the sending worker waits. At a fixed rate it has to watch the clock.
func (s *session) pingIdle() string {
	polling := s.load
	if s.rate > 0 {
		polling.receive = "poll"
	}
	return polling.idle()
}

func (s *session) channel(port int) string {
	switch s.medium {
	case ipc:
		return "aeron:ipc"
	case multicast:
		return fmt.Sprintf("aeron:udp?endpoint=239.1.1.1:%d|interface=127.0.0.1", s.ports[port])
	default:
		return fmt.Sprintf("aeron:udp?endpoint=127.0.0.1:%d", s.ports[port])
	}
}

func (s *session) route(port int) workload.Route {
	s.streams++
	r := workload.Route{
		Stream: s.streams, Publishers: s.publishers, Concurrent: s.concurrent,
		Publish: s.channel(port), Subscribe: slices.Repeat([]string{s.channel(port)}, s.subscribers),
	}
	if s.medium == multiDestination {
		control := fmt.Sprintf("control=127.0.0.1:%d|control-mode=dynamic", s.ports[port])
		// After a receiver joins, upstream holds the stream back for the receiver timeout, so that is short.
		r.Publish = fmt.Sprintf("aeron:udp?%s|fc=min,g:/%d,t:1s", control, s.subscribers)
		for i := range r.Subscribe {
			r.Subscribe[i] = s.channel(namedPorts+i) + "|" + control
		}
	}
	return r
}

func (s *session) connect(ctx context.Context) (err error) {
	if s.streaming() {
		err = s.pair.Open(ctx, s.route(forthPort))
	}
	if err == nil && s.task == pinging {
		err = s.pair.Reverse().Open(ctx, s.route(backPort))
	}
	return err
}

func (s *session) reconnect(ctx context.Context) error {
	if err := s.pair.Close(ctx); err != nil {
		return err
	}
	return s.connect(ctx)
}

func (s *session) gatherCrowd(ctx context.Context) error {
	const firstStream = 1000
	gather := func(w workload.Worker, role string, port, stream, step int) error {
		_, err := w.Call(ctx, "crowd role=%s channel=%s clients=%d each=%d stream=%d step=%d",
			role, s.channel(port), s.crowd.clients, s.crowd.each, stream, step)
		return err
	}
	switch {
	case s.crowd.clients == 0:
		return nil
	case s.crowd.images:
		return gather(s.pair.A, "publish", forthPort, s.streams, 0)
	case s.medium == ipc:
		return gather(s.pair.A, "both", crowdPort, firstStream, 1)
	}
	if err := gather(s.pair.B, "subscribe", crowdPort, firstStream, 1); err != nil {
		return err
	}
	return gather(s.pair.A, "publish", crowdPort, firstStream, 1)
}

// lap returns how many messages fill the logs, whose terms are longest with upstream's defaults.
func (s *session) lap() float64 {
	const terms, frameHeader = 3, 32
	term := 64 << 20
	switch {
	case s.small || s.tuned || s.from.driver == ours || s.from.driver == baseline:
		term = 4 << 20
	case s.medium != ipc:
		term = 16 << 20
	}
	if !s.concurrent {
		term *= s.publishers
	}
	total := 0
	for _, size := range s.sizes {
		total += frameHeader + size
	}
	return float64(terms*term) * float64(len(s.sizes)) / float64(total)
}

// pingThroughLogs takes the page faults of IPC logs, which small pings would meet for many rounds.
func (s *session) pingThroughLogs(ctx context.Context) error {
	if s.medium != ipc {
		return nil
	}
	large := *s
	large.sizes = []int{1024}
	_, err := s.pair.Latency(ctx, workload.Ping{
		API: "poll", Size: large.sizes[0], Count: int(large.lap()) + 1, PingIdle: workload.Yield, EchoIdle: workload.Yield,
	}, patience)
	return err
}

// feedThroughLogs takes the page faults of a feed's log, with long messages and no pauses.
func (s *session) feedThroughLogs(ctx context.Context) error {
	large := *s
	large.sizes = []int{fullFragment}
	_, err := s.pair.Delays(ctx, workload.Feed{
		Receive: s.receive, Sizes: large.sizes, Bursts: s.bursts, Pauses: make([]int, len(s.bursts)), Idle: s.idle(),
	}, int(large.lap()))
	return err
}

func (s *session) feed(ctx context.Context, length time.Duration) (result, error) {
	f := workload.Feed{Receive: s.receive, Sizes: s.sizes, Bursts: s.bursts, Pauses: s.pauses, Idle: s.idle()}
	samples, err := s.pair.Delays(ctx, f, f.Messages(length))
	if err != nil {
		return result{}, err
	}
	return latencyResult(samples), nil
}

func (s *session) flood(ctx context.Context, length time.Duration) (result, error) {
	f := workload.Flood{
		Send: s.send, Receive: s.receive, Sizes: s.sizes, Senders: s.publishers,
		SendIdle: workload.Yield, ReceiveIdle: s.idle(), ReadWhole: s.readsWhole(),
	}
	if s.send == "send" {
		f.SendIdle = s.idle()
	}
	perSecond, err := s.pair.Throughput(ctx, f, length)
	return rateResult(perSecond), err
}

func (s *session) ping(ctx context.Context, length time.Duration) (result, error) {
	const mostSamples = 200_000
	echoShare := watchCPU(s.pair.B.Pid())
	samples, err := s.pair.Latency(ctx, workload.Ping{
		API: s.receive, Size: s.sizes[0], Rate: s.rate, Count: mostSamples,
		PingIdle: s.pingIdle(), EchoIdle: s.idle(), Garbage: s.garbage, ReadWhole: s.readsWhole(),
	}, length)
	if err != nil {
		return result{}, err
	}
	r := latencyResult(samples)
	r.figures[receiverCPU] = echoShare()
	return r, nil
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}

func (s *session) rest(ctx context.Context, length time.Duration) (result, error) {
	if err := pause(ctx, length); err != nil {
		return result{}, err
	}
	if s.crowd.clients > 0 {
		return result{figures: map[figure]float64{}}, nil
	}
	bytes, err := spaceUsed(s.dirs[0])
	return result{figures: map[figure]float64{space: bytes}}, err
}

func (s *session) count(ctx context.Context, length time.Duration) (result, error) {
	v, err := s.pair.A.Call(ctx, "count time=%d", length)
	if err != nil {
		return result{}, err
	}
	return rateResult(float64(v[0]) / time.Duration(v[1]).Seconds()), nil
}

func (s *session) timeOpens(ctx context.Context, _ time.Duration) (result, error) {
	command := "add count=9 stream=1 channel=" + s.channel(forthPort)
	if s.task == connecting {
		command = "connect count=5"
	}
	samples, err := s.pair.A.Call(ctx, "%s", command)
	if err != nil {
		return result{}, err
	}
	return latencyResult(workload.Sorted(samples)), nil
}
