package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// source is the counters of one log: a publication's or an image's.
type source struct {
	first       *Counter
	byType      [counters.TypeReceiverNAKs + 1]*Counter
	subscribers []*Counter
	images      []*source // of a UDP publication that this driver also receives
	merged      bool      // it is among a publication's images
}

func (s *source) isImage() bool { return s.byType[counters.TypeReceiverHWM] != nil }

func (s *source) isPublication() bool {
	return s.byType[counters.TypePublisherPosition] != nil && s.byType[counters.TypePublisherLimit] != nil
}

// assembler turns a list of counters into streams.
type assembler struct {
	dir     string
	table   *counters.Reader
	clients map[int64]Client
	logs    logbuf.StatusReader
}

func assemble(dir string, table *counters.Reader, list []Counter, clients []Client) []Stream {
	a := assembler{dir: dir, table: table, clients: make(map[int64]Client, len(clients))}
	for _, c := range clients {
		a.clients[c.ID] = c
	}
	sources := groupByLog(list)
	a.mergeImages(sources)
	slices.SortFunc(sources, func(a, b *source) int {
		return cmp.Or(cmp.Compare(a.first.Stream.StreamID, b.first.Stream.StreamID), cmp.Compare(a.first.RegistrationID, b.first.RegistrationID))
	})
	streams := make([]Stream, 0, len(sources))
	for _, src := range sources {
		switch {
		case src.isPublication():
			streams = append(streams, a.published(src))
		case src.isImage() && !src.merged:
			streams = append(streams, a.received(src))
		}
	}
	namePeers(streams, list)
	return streams
}

func groupByLog(list []Counter) []*source {
	var sources []*source
	byID, byKey := map[int64]*source{}, map[StreamKey]*source{}
	for i := range list {
		c := &list[i]
		if c.Stream == nil || c.TypeID == counters.TypeSubscriberPosition || c.TypeID > counters.TypeReceiverNAKs {
			continue
		}
		src := byID[c.RegistrationID]
		if src == nil {
			src = &source{first: c}
			byID[c.RegistrationID], byKey[*c.Stream], sources = src, src, append(sources, src)
		}
		src.byType[c.TypeID] = c
	}
	for i := range list {
		c := &list[i]
		if c.Stream == nil || c.TypeID != counters.TypeSubscriberPosition {
			continue
		}
		src := byID[c.ReferenceID]
		if c.ReferenceID == 0 { // upstream sets it a moment after the counter appears
			src = byKey[*c.Stream]
		}
		if src != nil {
			src.subscribers = append(src.subscribers, c)
		}
	}
	return sources
}

// mergeImages joins each image to the UDP publication in this driver that feeds it. Two senders may choose the same
// session id, so their random initial term ids must agree too.
func (a *assembler) mergeImages(sources []*source) {
	type identity struct {
		StreamKey
		initialTermID int32
	}
	identify := func(src *source) identity {
		return identity{*src.first.Stream, a.readLog(a.logFile(src)).InitialTermID()}
	}
	received := map[StreamKey]bool{}
	for _, src := range sources {
		if src.isImage() {
			received[*src.first.Stream] = true
		}
	}
	sent, senders := map[StreamKey]bool{}, map[identity]*source{}
	for _, src := range sources {
		if src.isPublication() && src.byType[counters.TypeSenderPosition] != nil && received[*src.first.Stream] {
			sent[*src.first.Stream], senders[identify(src)] = true, src
		}
	}
	for _, src := range sources {
		if !src.isImage() || !sent[*src.first.Stream] {
			continue
		}
		if sender := senders[identify(src)]; sender != nil {
			sender.images, src.merged = append(sender.images, src), true
		}
	}
}

func (a *assembler) logFile(src *source) string {
	return logPath(a.dir, src.isImage(), src.first.RegistrationID)
}

// value reads a counter again. A scan of many takes long enough for a busy stream to move, which would look like lag.
func (a *assembler) value(c *Counter) int64 {
	if c == nil {
		return 0
	}
	if live, err := a.table.Counter(c.ID); err == nil {
		if v := live.Get(); a.table.Is(c.ID, c.TypeID, c.RegistrationID) {
			return v
		}
	}
	return c.Value
}

func (a *assembler) client(id int64) Client {
	if c, ok := a.clients[id]; ok {
		return c
	}
	return Client{ID: id}
}

func newStream(src *source) Stream {
	return Stream{StreamKey: *src.first.Stream, ID: src.first.RegistrationID, Channel: src.first.Channel, sampled: time.Now()}
}

func (a *assembler) received(src *source) Stream {
	s := newStream(src)
	s.Position = a.value(src.byType[counters.TypeReceiverHWM])
	s.Slowest = a.addImage(&s, src)
	return s
}

// addImage adds an image and its subscribers to s, and returns the slowest of those.
func (a *assembler) addImage(s *Stream, src *source) *Consumer {
	image := Image{
		ID: src.first.RegistrationID, Channel: src.first.Channel, LogFile: a.logFile(src),
		Position: a.value(src.byType[counters.TypeReceiverPosition]), HighWaterMark: a.value(src.byType[counters.TypeReceiverHWM]),
		NAKs: a.value(src.byType[counters.TypeReceiverNAKs]),
	}
	log, floor := a.readLog(image.LogFile), int64(0)
	if len(src.subscribers) > 1 { // a lone subscriber is never dropped
		floor = log.floor(image.Position)
	}
	slowest := a.addSubscribers(s, src, floor)
	if slowest != nil && log.ReceiverWindow > 0 && !log.Ended {
		unread := slowest.Lag - behind(s.Position, image.Position)
		image.HeldBack = unread > int64(log.ReceiverWindow)/2
	}
	image.Reason, image.Remedy = log.Trouble.String(), log.Trouble.Remedy()
	s.Images = append(s.Images, image)
	return slowest
}

// addSubscribers adds the readers of one log to s, and returns the slowest. Those before floor have been dropped.
func (a *assembler) addSubscribers(s *Stream, src *source, floor int64) (slowest *Consumer) {
	for _, c := range src.subscribers {
		position := a.value(c)
		sub := Subscriber{
			ID: c.RegistrationID, Client: a.client(c.OwnerID), ImageID: src.first.RegistrationID,
			Position: position, Lag: behind(s.Position, position), Dropped: position < floor,
		}
		s.Subscribers = append(s.Subscribers, sub)
		if !sub.Dropped && (slowest == nil || sub.Lag > slowest.Lag) {
			slowest = &Consumer{Kind: LocalSubscriber, Client: sub.Client, Lag: sub.Lag}
		}
	}
	return slowest
}

func behind(leader, follower int64) int64 { return max(leader-follower, 0) }

func (a *assembler) published(src *source) Stream {
	sample := src.byType[counters.TypePublisherPosition]
	p := &Publisher{Client: a.client(sample.OwnerID), LogFile: a.logFile(src)}
	log := a.readLog(p.LogFile)
	s := newStream(src)
	// The driver samples a publisher's position only now and then, so the log's own is fresher.
	s.Position, s.Publisher = max(log.Position, a.value(sample)), p
	p.Limit = a.value(src.byType[counters.TypePublisherLimit])
	s.Slowest = a.addSubscribers(&s, src, log.floor(p.Limit))
	p.Connected, p.Closed = log.Connected, log.Ended
	if src.byType[counters.TypeSenderPosition] != nil {
		p.Sender = a.sender(src)
	}
	if !log.found {
		p.Connected = s.Slowest != nil || p.Limit > s.Position || p.Sender != nil && p.Sender.Position < s.Position
	}

	held := s.Lag() // the lag of this log's own consumers, not of an image's subscribers
	if p.Sender != nil {
		network := a.slowestOnNetwork(&s, src, int64(cmp.Or(log.MTU, logbuf.MaxMTU)))
		unsent := behind(s.Position, p.Sender.Position)
		if p.Connected && (s.Slowest == nil || unsent > held) {
			s.Slowest, held = network, unsent
		}
	}
	// A Go publisher raises its own limit only when it offers, so being at the limit does not prove back pressure.
	p.BackPressured = p.Connected && !p.Closed && s.Position >= p.Limit && held > int64(log.Window)/2
	if !p.Closed && log.Trouble.Explains(log.Reason) {
		p.Reason, p.Remedy = log.Trouble.String(), log.Trouble.Remedy()
	} else if reason := log.explain(p); reason != logbuf.ReasonNone {
		p.Reason, p.Remedy = reason.String(), reason.Remedy()
	} else if b := log.Blocker; b.ClientID != 0 {
		p.Reason, p.Remedy = b.String(), b.Remedy()
	}
	return s
}

func (a *assembler) sender(src *source) *Sender {
	limit := src.byType[counters.TypeSenderLimit]
	s := &Sender{
		Position: a.value(src.byType[counters.TypeSenderPosition]), Limit: a.value(limit),
		BackPressureEvents: a.value(src.byType[counters.TypeSenderBackPressure]), NAKs: a.value(src.byType[counters.TypeSenderNAKs]),
	}
	a.addPace(s, src.byType[counters.TypeSenderBackPressure])
	if limit == nil {
		return s
	}
	if live, err := a.table.Counter(limit.ID); err == nil {
		if address, position, ok := live.Receiver(); ok {
			s.Receiver, s.ReceiverPosition = address.String(), position
		}
	}
	return s
}

// addPace fills in what our driver keeps in a sender's back pressure counter.
func (a *assembler) addPace(s *Sender, c *Counter) {
	if c == nil {
		return
	}
	if live, err := a.table.Counter(c.ID); err == nil {
		pace := live.Pace()
		s.RoundTrip, s.PacingRate, s.RepairedBytes = pace.RoundTrip, pace.Rate, pace.Repaired
		if pace.Repaired > 0 {
			s.RepairShare = float64(pace.Repaired) / (float64(pace.Repaired) + float64(behind(s.Position, pace.Start)))
		}
	}
}

// slowestOnNetwork adds a UDP publication's local images to s, and finds what its sender is waiting for.
func (a *assembler) slowestOnNetwork(s *Stream, src *source, mtu int64) *Consumer {
	sender := s.Publisher.Sender
	var local *Consumer
	for _, image := range src.images {
		if c := a.addImage(s, image); c != nil && (local == nil || c.Lag > local.Lag) {
			local = c
		}
	}
	unsent := behind(s.Position, sender.Position)
	remote := &Consumer{Kind: RemoteReceiver, Address: sender.Receiver, Lag: unsent}
	if sender.Receiver != "" {
		remote.Lag = behind(s.Position, sender.ReceiverPosition)
	}
	switch {
	case unsent > 0 && sender.Limit-sender.Position >= mtu:
		return &Consumer{Kind: LocalSender, Lag: unsent}
	case local != nil && local.Lag > unsent && local.Lag >= remote.Lag:
		return local // the receiver is this driver, and waits for a subscriber that we can name
	}
	return remote
}

// logState is what a log's metadata adds to its counters.
type logState struct {
	logbuf.Status
	found bool // false if the stream is just starting or ending, or its driver has stopped
}

func (a *assembler) readLog(path string) logState {
	status, err := a.logs.Read(path)
	return logState{status, err == nil}
}

// floor returns the lowest position that a consumer can have, given the publisher's limit. One below it has been dropped.
func (l logState) floor(limit int64) int64 {
	if !l.found {
		return 0
	}
	return limit - int64(l.Window)
}

// explain returns why a publication is stuck. For upstream's driver, which does not say, it is the usual cause.
func (l logState) explain(p *Publisher) logbuf.Reason {
	switch {
	case p.Closed || p.Connected && l.Reason != logbuf.ReasonNoSpace:
		return logbuf.ReasonNone
	case l.Reason != logbuf.ReasonNone:
		return l.Reason
	case p.Sender == nil:
		return logbuf.ReasonNoSubscriber
	}
	return logbuf.ReasonSetupUnanswered
}
