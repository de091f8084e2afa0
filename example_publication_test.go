package aeron_test

import (
	"context"
	"fmt"

	"github.com/aeron/aeron"
)

func ExamplePublication_SendV() {
	ctx := context.Background()
	pub, sub, stop := connected(ctx)
	defer stop()

	// The parts are copied straight into the log, as one message.
	_, err := pub.SendV(ctx, []byte("header|"), []byte("body"))
	check(err)

	var msg aeron.Message
	check(sub.Receive(ctx, &msg))
	fmt.Printf("%s\n", msg.Data)
	// Output: header|body
}

func ExamplePublication_AddDestinationReturningID() {
	ctx := context.Background()
	sender, receiver, stop := twoClients(ctx, aeron.Config{})
	defer stop()
	sub, err := receiver.AddSubscription(ctx, "aeron:udp?endpoint=127.0.0.1:0", 1)
	check(err)
	pub, err := sender.AddPublication(ctx, "aeron:udp?control-mode=manual|control=127.0.0.1:0|linger=0", 1)
	check(err)

	id, err := pub.AddDestinationReturningID(ctx, "aeron:udp?endpoint="+sub.ResolvedEndpoint())
	check(err)
	check(pub.WaitConnected(ctx))
	fmt.Println(pub.RemoveDestinationByID(ctx, id))
	// Output: <nil>
}
