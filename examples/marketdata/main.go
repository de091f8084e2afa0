// Marketdata fans a feed out to three consumers: a fast one, a slow one, and one
// that joins half way. The feed waits for the slowest, so nobody misses a tick
// after joining. Only the URIs differ between transports:
//
//	go run ./examples/marketdata
//	go run ./examples/marketdata \
//		-pub 'aeron:udp?control=localhost:40123|control-mode=dynamic|term-length=64k' \
//		-sub 'aeron:udp?control=localhost:40123|endpoint=localhost:40124'
//	go run ./examples/marketdata -pub 'aeron:udp?endpoint=239.255.0.1:40123|interface=127.0.0.1|term-length=64k'
package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

const stream, ticks = 1001, 20_000

func main() {
	pub := flag.String("pub", "aeron:ipc?term-length=64k", "the feed's channel")
	sub := flag.String("sub", "", "the consumers' channel, if it differs")
	flag.Parse()
	consumers, err := run(context.Background(), *pub, cmp.Or(*sub, *pub))
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range consumers {
		fmt.Printf("%s: %d ticks, from %d to %d\n", c.name, c.count, c.first, c.last)
	}
}

type consumer struct {
	name               string
	pause              time.Duration // after every hundredth tick
	count, first, last uint64
}

var errLastTick = errors.New("the feed has ended")

func (c *consumer) consume(ctx context.Context, sub *aeron.Subscription) error {
	defer sub.Close()
	if err := sub.Consume(ctx, c.onTick); !errors.Is(err, errLastTick) {
		return fmt.Errorf("%s: %w", c.name, err) // missed data would be a *aeron.GapError
	}
	return nil
}

func (c *consumer) onTick(data []byte, _ *aeron.Header) error {
	c.last = binary.LittleEndian.Uint64(data)
	c.first = cmp.Or(c.first, c.last)
	if c.count++; c.last == ticks {
		return errLastTick
	} else if c.count%100 == 0 {
		time.Sleep(c.pause)
	}
	return nil
}

func run(ctx context.Context, pubChannel, subChannel string) ([]*consumer, error) {
	d, err := driver.LaunchEmbedded(ctx, driver.Config{})
	if err != nil {
		return nil, err
	}
	defer d.Close()
	client, err := aeron.Connect(ctx, aeron.Config{Dir: d.Dir()})
	if err != nil {
		return nil, err
	}
	defer client.Close()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var consumers []*consumer
	var running sync.WaitGroup
	join := func(c *consumer) {
		sub, err := client.AddSubscription(ctx, subChannel, stream)
		if err != nil {
			fail(err)
			return
		}
		consumers = append(consumers, c)
		running.Go(func() {
			if err := c.consume(ctx, sub); err != nil {
				fail(err)
			}
		})
	}
	join(&consumer{name: "fast"})
	join(&consumer{name: "slow", pause: time.Millisecond})

	feed, err := client.AddExclusivePublication(ctx, pubChannel, stream)
	for tick := uint64(1); tick <= ticks && err == nil; tick++ {
		if tick == ticks/2 {
			join(&consumer{name: "late"}) // it starts where the slowest is
		}
		_, err = feed.Send(ctx, binary.LittleEndian.AppendUint64(nil, tick))
	}
	if err != nil {
		fail(err)
	}
	running.Wait()
	return consumers, context.Cause(ctx)
}
