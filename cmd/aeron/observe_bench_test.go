package main

import (
	"io"
	"strings"
	"testing"

	"github.com/aeron/aeron/driver"
)

// BenchmarkManyStreams times the commands on IPC streams that have a subscriber each. The largest case takes up to
// 2 GB of shared memory.
func BenchmarkManyStreams(b *testing.B) {
	s, _ := launchSite(b, driver.Config{Sparse: true})
	client, added := s.client("many"), int32(0)
	scrape := s.scraper(s.start(nil, io.Discard, "metrics", "--listen=127.0.0.1:0"))
	for _, n := range []int32{1000, 3000, 10000} {
		for ; added < n; added++ {
			_, err := client.AddSubscription(b.Context(), "aeron:ipc", added)
			s.check(err)
			_, err = client.AddPublication(b.Context(), "aeron:ipc", added)
			s.check(err)
		}
		for _, c := range []struct {
			name, perStream string
			output          func() string
		}{
			{"streams", "aeron:ipc", func() string { return s.run("streams").stdout }},
			{"streams-without-rates", "aeron:ipc", func() string { return s.run("streams", "--sample=0").stdout }},
			{"scrape", "\naeron_subscriber_lag_bytes", scrape},
		} {
			b.Run(c.name+"/"+itoa(n), func(b *testing.B) {
				for b.Loop() {
					if got := strings.Count(c.output(), c.perStream); got != int(n) {
						b.Fatalf("%d streams", got)
					}
				}
			})
		}
	}
}
