package archive_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
)

// This needs a running driver and archive. examples/durable is a whole program.
func ExampleOpenPublication() {
	ctx := context.Background()
	pub, err := archive.OpenPublication(ctx, archive.PublicationConfig{Name: "orders", Channel: "aeron:ipc", StreamID: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer pub.Close()
	position, err := pub.Send(ctx, []byte("tea"))
	if err == nil {
		err = pub.WaitRecorded(ctx, position)
	}
	fmt.Println("stored:", err == nil)
}

// This needs a running driver and archive, and the recording of a Publication named "orders".
func ExampleOpenSubscription() {
	ctx := context.Background()
	sub, err := archive.OpenSubscription(ctx, archive.SubscriptionConfig{Name: "orders", StreamID: 1, LiveChannel: "aeron:ipc", Position: archive.FromStart})
	if err != nil {
		log.Fatal(err)
	}
	defer sub.Close()
	log.Print(sub.Consume(ctx, func(order []byte, h *aeron.Header) error {
		_, err := fmt.Printf("%s, up to position %d\n", order, h.Position())
		return err
	}))
}
