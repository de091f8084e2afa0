package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
)

// consume prints the orders that follow the position in a file, and keeps that up to date.
func consume(ctx context.Context, driver aeron.Config, positionFile string, out io.Writer) error {
	cfg := archive.SubscriptionConfig{Driver: driver, Name: name, StreamID: streamID, LiveChannel: channel}
	text, err := os.ReadFile(positionFile)
	if err == nil {
		_, err = fmt.Sscan(string(text), &cfg.RecordingID, &cfg.Position)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading %s: %w", positionFile, err)
	}
	sub, err := archive.OpenSubscription(ctx, cfg)
	if err != nil {
		return err
	}
	defer sub.Close()
	return sub.Consume(ctx, func(order []byte, h *aeron.Header) error {
		if _, err := fmt.Fprintf(out, "%s\n", order); err != nil {
			return err
		}
		// A kill just here repeats one order. To rule that out, store the position in the same transaction as the result.
		if err := os.WriteFile(positionFile+".new", fmt.Appendln(nil, sub.RecordingID(), h.Position()), 0o600); err != nil {
			return err
		}
		return os.Rename(positionFile+".new", positionFile)
	})
}
