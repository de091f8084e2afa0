// Service numbers the messages of stream 1 and publishes them on stream 2. It
// keeps its count, and carries on, when the driver is killed and started again.
// Any message on stream 3 resets the count. When the service is interrupted, it
// first numbers the messages that have already arrived.
//
// Run each of these in a terminal of its own, and then restart the first:
//
//	aeron driver
//	go run ./examples/service
//	aeron sub --stream 2
//	echo hello | aeron pub --stream 1
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/aeron/aeron"
)

const (
	channel                          = "aeron:ipc"
	inStream, outStream, resetStream = 1, 2, 3
	grace                            = 5 * time.Second
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := serve(ctx, aeron.Config{})
	interrupted := ctx.Err() != nil
	stop()
	if !interrupted {
		log.Fatal(err)
	}
}

// serve runs until ctx ends, or something fails that a new driver would not mend.
func serve(ctx context.Context, cfg aeron.Config) error {
	count := 0 // state out here outlives drivers; handles in there do not
	return aeron.Run(ctx, cfg, func(ctx context.Context, client *aeron.Client) error {
		in, err := client.AddSubscription(ctx, channel, inStream)
		if err != nil {
			return err
		}
		resets, err := client.AddSubscription(ctx, channel, resetStream)
		if err != nil {
			return err
		}
		out, err := client.AddPublication(ctx, channel, outStream)
		if err != nil {
			return err
		}

		// Work goes on for a grace period after ctx has ended.
		working, giveUp := context.WithCancel(context.WithoutCancel(ctx))
		defer giveUp()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, giveUp) })()

		// Both handlers run on this goroutine, so count needs no lock.
		number := func(data []byte, _ *aeron.Header) error {
			count++
			_, err := out.Send(working, fmt.Appendf(nil, "%d: %s", count, data))
			return err
		}
		reset := func([]byte, *aeron.Header) error {
			count = 0
			return nil
		}
		err = client.Consume(ctx, aeron.Consumer{Subscription: in, Handler: number}, aeron.Consumer{Subscription: resets, Handler: reset})
		if ctx.Err() != nil && client.Err() == nil { // asked to stop
			if failure := in.Drain(working, number); failure != nil {
				log.Print("some messages were not numbered: ", failure)
			}
		}
		return err
	})
}
