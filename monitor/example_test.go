package monitor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/monitor"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func ExampleMonitor_Snapshot() {
	ctx := context.Background()
	d := must(driver.LaunchEmbedded(ctx, driver.Config{}))
	defer d.Close()
	client := must(aeron.Connect(ctx, aeron.Config{Dir: d.Dir(), ClientName: "billing"}))
	defer client.Close()

	// One message, which the subscriber has yet to read.
	sub := must(client.AddSubscription(ctx, "aeron:ipc", 1001))
	defer sub.Close()
	pub := must(client.AddPublication(ctx, "aeron:ipc", 1001))
	must(pub.Send(ctx, make([]byte, 96)))

	for _, stream := range must(monitor.New(d.Dir()).Snapshot()).Streams {
		for _, s := range stream.Subscribers {
			fmt.Printf("stream %d: %s is %d bytes behind\n", stream.StreamID, s.Client.Name, s.Lag)
		}
	}
	// Output: stream 1001: billing is 128 bytes behind
}
