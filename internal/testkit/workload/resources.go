package workload

import (
	"context"
	"io"
	"time"

	"github.com/aeron/aeron"
)

func (s *server) addCrowd(ctx context.Context, args arguments) ([]int64, error) {
	role, channel, stream := args["role"], args["channel"], args.stream()
	var pubs []*aeron.ExclusivePublication
	for range args.int("clients") {
		client, err := aeron.Connect(ctx, s.config)
		if err != nil {
			return nil, err
		}
		s.crowd = append(s.crowd, client)
		for range args.int("each") {
			if role != "publish" {
				if _, err := client.AddSubscription(ctx, channel, stream); err != nil {
					return nil, err
				}
			}
			if role != "subscribe" {
				pub, err := client.AddExclusivePublication(ctx, channel, stream)
				if err != nil {
					return nil, err
				}
				pubs = append(pubs, pub)
			}
			stream += int32(args.int("step"))
		}
	}
	for _, pub := range pubs {
		if err := pub.WaitConnected(ctx); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (s *server) timeAdds(ctx context.Context, args arguments) ([]int64, error) {
	return timeOpens(args.int("count"), func() (io.Closer, error) {
		return s.client.AddExclusivePublication(ctx, args["channel"], args.stream())
	})
}

func (s *server) timeConnects(ctx context.Context, args arguments) ([]int64, error) {
	return timeOpens(args.int("count"), func() (io.Closer, error) { return aeron.Connect(ctx, s.config) })
}

func timeOpens(count int, open func() (io.Closer, error)) (samples []int64, err error) {
	for range count {
		start := time.Now()
		opened, err := open()
		if err != nil {
			return nil, err
		}
		samples = append(samples, int64(time.Since(start)))
		if err := opened.Close(); err != nil {
			return nil, err
		}
	}
	return samples, nil
}

func (s *server) count(ctx context.Context, args arguments) ([]int64, error) {
	const typeID, burst = 1001, 1024
	counter, err := s.client.AddCounter(ctx, typeID, nil, "workload")
	if err != nil {
		return nil, err
	}
	start, limit := time.Now(), args.duration("time")
	for time.Since(start) < limit {
		for range burst {
			counter.Add(1)
		}
	}
	return []int64{counter.Get(), int64(time.Since(start))}, counter.Close()
}
