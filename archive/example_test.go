package archive_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"strconv"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
)

// A consumer that survives restarts: its own, the publisher's, the archive's and the driver's.
// It needs a running driver and archive, and an archive.Publication named "orders".
func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := printOrders(ctx, aeron.Config{}, "orders.position", os.Stdout); ctx.Err() == nil {
		log.Print(err)
	}
}

func printOrders(ctx context.Context, driver aeron.Config, positionFile string, out io.Writer) error {
	position := int64(archive.FromStart)
	text, err := os.ReadFile(positionFile)
	if err == nil {
		position, err = strconv.ParseInt(string(text), 10, 64)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	sub, err := archive.OpenSubscription(ctx, archive.SubscriptionConfig{
		Driver: driver, Name: "orders", StreamID: 1, LiveChannel: "aeron:ipc", Position: position,
	})
	if err != nil {
		return err
	}
	defer sub.Close()
	return sub.Consume(ctx, func(order []byte, h *aeron.Header) error {
		if _, err := fmt.Fprintf(out, "%s\n", order); err != nil {
			return err
		}
		// A crash just here repeats one order. To rule that out, store the position in the same transaction as the result.
		if err := os.WriteFile(positionFile+".new", strconv.AppendInt(nil, h.Position(), 10), 0o600); err != nil {
			return err
		}
		return os.Rename(positionFile+".new", positionFile)
	})
}
