// Durable prints each order once and in order, though it, the publisher, the archive or
// the driver is stopped and started again. It keeps its place in the file orders.position.
//
// Run each of these in a terminal of its own, type orders into the third, and restart any of them. The archive stops with the driver.
//
//	aeron driver
//	aeron archive serve
//	go run ./examples/durable publish
//	go run ./examples/durable
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/aeron/aeron"
)

const name, channel, streamID = "orders", "aeron:ipc", 1

func main() {
	var err error
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if len(os.Args) > 1 && os.Args[1] == "publish" {
		err = publish(ctx, aeron.Config{}, os.Stdin)
	} else {
		err = consume(ctx, aeron.Config{}, "orders.position", os.Stdout)
	}
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}
