package engine

import (
	"fmt"
	"testing"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/settings"
)

// BenchmarkBesideStreams shows how the cost of an add and of a tick grows with
// the streams, and a tenth as many clients, that the driver already has.
func BenchmarkBesideStreams(b *testing.B) {
	for _, channel := range []string{"aeron:ipc", unicast} {
		for _, streams := range []int32{100, 1000, 10000} {
			b.Run(fmt.Sprintf("%.9s/%d", channel, streams), func(b *testing.B) {
				r := newRig(b, settings.Config{CountersBufferLength: 16 << 20, ClientLivenessTimeout: 1 << 60, PublicationLinger: settings.Zero})
				do := func(c command.Command) command.Event {
					r.events = r.events[:0]
					r.clock.Advance(tick / 1000)
					return r.do(c)
				}
				for stream := range streams {
					if stream%10 == 0 {
						r.client = r.file.ToDriver.NextCorrelationID()
					}
					do(pub(channel, stream))
					do(sub(channel, stream))
				}
				clear(r.beating)
				b.Run("subscribe", func(b *testing.B) {
					for b.Loop() {
						do(on(do(sub(channel, 1)), command.RemoveSubscription, ""))
					}
				})
				b.Run("tick", func(b *testing.B) {
					for b.Loop() {
						r.pass(tick)
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(streams), "ns/stream")
				})
			})
		}
	}
}
