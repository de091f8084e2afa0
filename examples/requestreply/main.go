// Requestreply serves calls over response channels. The server needs no address
// for its callers: each reply goes back to where its request came from, and to
// nobody else. Every call has a deadline, and the server finishes the request in
// hand before it stops.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

const requestStream, replyStream = 1001, 1002

// channels are the two addresses of a server.
type channels struct{ requests, replies aeron.ChannelURI }

func serverAt(requests, replies string) channels {
	return channels{
		aeron.UDPChannel().WithEndpoint(requests),
		aeron.UDPChannel().WithControlMode("response").WithControl(replies),
	}
}

func main() {
	if err := run(context.Background(), serverAt("localhost:40123", "localhost:40124")); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, at channels) error {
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

	serving, stop := context.WithCancel(ctx)
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- serve(serving, client, at) }()

	c, err := dial(ctx, client, at)
	if err != nil {
		return err
	}
	for _, request := range []string{"ping", "pong"} {
		reply, err := c.call(ctx, request, 10*time.Second)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %s\n", request, reply)
	}

	stop()
	if err := <-stopped; err != nil {
		return err
	}
	_, err = c.call(ctx, "anybody?", 100*time.Millisecond)
	fmt.Println("timed out after the stop:", errors.Is(err, context.DeadlineExceeded))
	return nil
}
