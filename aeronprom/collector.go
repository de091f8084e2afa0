// Package aeronprom exports the state of a media driver, this module's or upstream's, to Prometheus.
//
//	prometheus.MustRegister(aeronprom.NewCollector(dir))
package aeronprom

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/monitor"
)

// Collector reads a driver's directory on each scrape, so it outlives the driver and follows its restarts. While no
// driver is running it reports only aeron_up 0.
type Collector struct{ monitor *monitor.Monitor }

// NewCollector returns a collector of the driver in dir or, if that is empty, in the default directory.
func NewCollector(dir string) *Collector { return &Collector{monitor.New(dir)} }

// Handler serves the metrics of the driver in dir, and no others.
func Handler(dir string) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(NewCollector(dir))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 4})
}

// Describe implements prometheus.Collector.
func (*Collector) Describe(ch chan<- *prometheus.Desc) {
	for _, desc := range descriptions {
		ch <- desc
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(ch chan<- prometheus.Metric) {
	s, err := c.monitor.Snapshot()
	if err != nil || s.Driver.State != monitor.Running {
		up.send(ch, 0)
		return
	}
	up.send(ch, 1)
	driverInfo.send(ch, 1, text(s.Driver.Version), text(s.Driver.Commit), number(s.Driver.PID))
	startTime.send(ch, float64(s.Driver.Started.UnixMilli())/1e3)
	heartbeatAge.send(ch, s.Driver.HeartbeatAge.Seconds())
	clients.send(ch, float64(len(s.Clients)))
	if free, _, err := c.monitor.Space(); err == nil {
		freeSpace.send(ch, float64(free))
	}
	for i := range s.Counters {
		collectCounter(ch, &s.Counters[i])
	}
	for i := range s.Streams {
		collectStream(ch, &s.Streams[i])
	}
	for _, a := range s.Archives() {
		collectArchive(ch, a)
	}
	c.collectLoss(ch)
}

func collectCounter(ch chan<- prometheus.Metric, c *monitor.Counter) {
	switch c.Type {
	case "system":
		if m, ok := system[counters.SystemID(c.ID)]; ok {
			m.send(ch, float64(c.Value)*m.scale)
		}
	case "tls":
		switch c.Name {
		case "":
		case counters.SecureSessions.Name():
			tlsSessions.send(ch, float64(c.Value))
		case counters.CertificateExpiry.Name():
			tlsExpiry.send(ch, float64(c.Value))
		default:
			tlsEvents.send(ch, float64(c.Value), c.Name)
		}
	case "":
		clientCounter.send(ch, float64(c.Value), number(c.ID), number(c.TypeID), text(c.Label))
	}
}

func collectStream(ch chan<- prometheus.Metric, s *monitor.Stream) {
	labels := []string{text(s.Channel), number(s.StreamID), number(s.SessionID), number(s.ID)}
	with := func(more ...string) []string { return append(labels[:len(labels):len(labels)], more...) }
	streamPosition.send(ch, float64(s.Position), labels...)
	streamLag.send(ch, float64(s.Lag()), labels...)
	for _, sub := range s.Subscribers {
		subscriberLag.send(ch, float64(sub.Lag), with(number(sub.ID), number(sub.ImageID), text(sub.Client.Name))...)
	}
	if len(s.Images) > 0 {
		var naks int64
		for _, image := range s.Images {
			naks += image.NAKs
		}
		naksSent.send(ch, float64(naks), labels...)
	}
	p := s.Publisher
	if p == nil || p.Closed {
		return
	}
	connected.send(ch, truth(p.Connected), labels...)
	backPressured.send(ch, truth(p.BackPressured), labels...)
	if p.Sender == nil {
		return
	}
	naksReceived.send(ch, float64(p.Sender.NAKs), labels...)
	repaired.send(ch, float64(p.Sender.RepairedBytes), labels...)
	if p.Sender.RoundTrip > 0 {
		roundTrip.send(ch, float64(p.Sender.RoundTrip), labels...)
	}
	if p.Sender.PacingRate > 0 {
		pacingRate.send(ch, float64(p.Sender.PacingRate), labels...)
	}
	if p.Sender.Receiver != "" {
		receiverLag.send(ch, float64(max(s.Position-p.Sender.ReceiverPosition, 0)), with(p.Sender.Receiver)...)
	}
}

// collectLoss sums over sessions, because the report keeps an entry for every image that ever had a gap.
func (c *Collector) collectLoss(ch chan<- prometheus.Metric) {
	type key struct{ channel, streamID string }
	sums := map[key]monitor.Loss{}
	report, _ := c.monitor.Loss() // what precedes any damage is still true
	for _, l := range report {
		k := key{text(l.Channel), number(l.StreamID)}
		sums[k] = monitor.Loss{Gaps: sums[k].Gaps + l.Gaps, Bytes: sums[k].Bytes + l.Bytes}
	}
	for k, sum := range sums {
		lossGaps.send(ch, float64(sum.Gaps), k.channel, k.streamID)
		lossBytes.send(ch, float64(sum.Bytes), k.channel, k.streamID)
	}
}

// text makes a label value of what a user wrote, which may be cut in mid-character or not be text at all.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

func number[T int32 | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
