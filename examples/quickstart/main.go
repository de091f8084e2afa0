// Quickstart starts a driver inside the program and moves three messages through it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

// Try "aeron:udp?endpoint=localhost:40123": nothing else has to change.
const channel, stream = "aeron:ipc", 1001

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	d, err := driver.LaunchEmbedded(ctx, driver.Config{})
	if err != nil {
		return err
	}
	defer d.Close()
	client, err := aeron.Connect(ctx, aeron.Config{Dir: d.Dir()})
	if err != nil {
		return err
	}
	defer client.Close()

	sub, err := client.AddSubscription(ctx, channel, stream)
	if err != nil {
		return err
	}
	pub, err := client.AddPublication(ctx, channel, stream)
	if err != nil {
		return err
	}

	for i := range 3 {
		if _, err := pub.Send(ctx, fmt.Appendf(nil, "hello %d", i+1)); err != nil {
			return err
		}
	}

	// Consume sleeps between messages, and runs until its context ends or its handler returns an error.
	done := errors.New("done")
	err = sub.Consume(ctx, func(data []byte, _ *aeron.Header) error {
		fmt.Printf("received %q\n", data)
		if string(data) == "hello 3" {
			return done
		}
		return nil
	})
	if errors.Is(err, done) {
		return nil
	}
	return err
}
