package archive_test

import (
	"context"
	"errors"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
)

type sender interface {
	Send(context.Context, []byte) (int64, error)
	Offer([]byte) (int64, error)
}

type receiver interface {
	Consume(context.Context, func([]byte, *aeron.Header) error) error
	Receive(context.Context, *aeron.Message) error
	Poll(aeron.FragmentHandler, int) (int, error)
}

// BenchmarkCalls times each call beside the plain one, on a recorded stream of 64-byte messages.
// A batch is published, recorded and then read, and only the call in question is timed.
func BenchmarkCalls(b *testing.B) {
	const batch, channel = 20_000, "aeron:ipc?term-length=16m"
	msg, enough := make([]byte, 64), errors.New("enough")
	for _, call := range []string{"Send", "Offer", "Consume", "Receive", "Poll"} {
		for _, kind := range []string{"plain", "durable"} {
			b.Run(call+"/"+kind, func(b *testing.B) {
				s, ctx := startSite(b, server.Config{SegmentLength: 128 << 20}), patiently(b)
				pub, sub, position := openPair(s, kind == "durable", channel)
				c := s.Client()
				var m aeron.Message
				b.ReportAllocs()
				b.ResetTimer()
				for left := b.N; left > 0; left -= batch {
					n, err := min(left, batch), error(nil)
					if call != "Send" && call != "Offer" {
						b.StopTimer()
					}
					for i := 0; i < n && err == nil; i++ {
						if call == "Offer" {
							_, err = pub.Offer(msg)
						} else {
							_, err = pub.Send(ctx, msg)
						}
					}
					b.StopTimer()
					failsWith(b, err, nil)
					eventually(b, "the recording", func() bool { return must(c.RecordedPosition(ctx, 0))(b) == position() })
					if call != "Send" && call != "Offer" {
						b.StartTimer()
					}
					for n > 0 && err == nil {
						switch call {
						case "Receive":
							n, err = n-1, sub.Receive(ctx, &m)
						case "Poll":
							_, err = sub.Poll(func([]byte, *aeron.Header) { n-- }, 128)
						default:
							err = sub.Consume(ctx, func([]byte, *aeron.Header) error {
								if n--; n == 0 {
									return enough
								}
								return nil
							})
						}
					}
					equal(b, "messages left", n, 0)
					b.StartTimer()
				}
			})
		}
	}
}

// openPair returns both ends of a live stream that is recording 0, and the publisher's position.
func openPair(s site, durable bool, channel string) (sender, receiver, func() int64) {
	if durable {
		pub := s.publish(channel)
		sub := s.subscribe(archive.FromStart, channel)
		goLive(s.t, sub)
		return pub, sub, pub.Position
	}
	ctx, client, c := patiently(s.t), s.Driver().Client(), s.Client()
	must(c.StartRecording(ctx, archive.Source{Channel: channel, StreamID: 1}))(s.t)
	sub, pub := must(client.AddSubscription(ctx, channel, 1))(s.t), must(client.AddExclusivePublication(ctx, channel, 1))(s.t)
	eventually(s.t, "the recording", func() bool { return second(c.Recording(ctx, 0)) == nil && pub.AvailableWindow() > 0 })
	return pub, sub, pub.Position
}

// BenchmarkWaitRecorded times one message from Send until it is recorded.
func BenchmarkWaitRecorded(b *testing.B) {
	for _, level := range []server.SyncLevel{server.SyncNone, server.SyncData} {
		b.Run(string(level), func(b *testing.B) {
			ctx, msg := patiently(b), make([]byte, 64)
			pub := startSite(b, server.Config{Sync: level, SegmentLength: 128 << 20}).publish(ipc)
			for b.Loop() {
				failsWith(b, pub.WaitRecorded(ctx, must(pub.Send(ctx, msg))(b)), nil)
			}
		})
	}
}
