// Requestreply serves calls with package rpc, and makes some. With the channel "aeron:ipc"
// the same program runs over shared memory.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/rpc"
)

const streamID = 1001

func main() {
	if err := run(context.Background(), "aeron:udp?endpoint=localhost:40123", os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func shout(_ context.Context, request []byte) ([]byte, error) {
	if len(request) == 0 {
		return nil, errors.New("nothing to shout")
	}
	return bytes.ToUpper(request), nil
}

func run(ctx context.Context, channel string, out io.Writer) error {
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
	stopped := make(chan error, 1)
	go func() { stopped <- rpc.Serve(serving, client, channel, streamID, shout) }()

	err = call(ctx, client, channel, out)
	stop() // Serve finishes the calls that it has accepted
	return errors.Join(err, <-stopped)
}

func call(ctx context.Context, client *aeron.Client, channel string, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second) // the handler gets this deadline too
	defer cancel()
	conn, err := rpc.Dial(ctx, client, channel, streamID)
	if err != nil {
		return err
	}
	defer conn.Close()

	for _, request := range []string{"ping", "", "pong"} {
		reply, err := conn.Call(ctx, []byte(request))
		if failure, ok := errors.AsType[*rpc.HandlerError](err); ok {
			fmt.Fprintf(out, "%q failed: %s\n", request, failure.Message)
		} else if err != nil {
			return err // it is safe to try again if this is rpc.ErrNotRun
		} else {
			fmt.Fprintf(out, "%q: %s\n", request, reply)
		}
	}
	return nil
}
