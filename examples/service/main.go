// Service numbers the messages of stream 1 and publishes them on stream 2. It
// keeps its count, and carries on, when the driver is killed and started again.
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

	"github.com/aeron/aeron"
)

const channel, inStream, outStream = "aeron:ipc", 1, 2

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
		out, err := client.AddPublication(ctx, channel, outStream)
		if err != nil {
			return err
		}
		for msg, err := range in.Messages(ctx) {
			if err != nil {
				return err
			}
			count++
			if _, err := out.Send(ctx, fmt.Appendf(nil, "%d: %s", count, msg.Data)); err != nil {
				return err
			}
		}
		return nil
	})
}
