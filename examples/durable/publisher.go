package main

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
)

// publish adds each line of its input to the recording, and returns once they are all on disk.
func publish(ctx context.Context, driver aeron.Config, in io.Reader) error {
	pub, err := archive.OpenPublication(ctx, archive.PublicationConfig{Driver: driver, Name: name, Channel: channel, StreamID: streamID})
	if err != nil {
		return err
	}
	sent := make(chan error, 1)
	go func() { sent <- sendLines(ctx, pub, in) }() // a read of a terminal cannot be interrupted
	select {
	case err = <-sent:
	case <-ctx.Done():
	}
	return errors.Join(err, pub.Close())
}

func sendLines(ctx context.Context, pub *archive.Publication, in io.Reader) error {
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		if _, err := pub.Send(ctx, lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}
