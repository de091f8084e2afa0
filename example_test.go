package aeron_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/idle"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// connected returns both ends of a stream on a driver of its own.
func connected(ctx context.Context) (pub *aeron.ExclusivePublication, sub *aeron.Subscription, stop func()) {
	d, err := driver.LaunchEmbedded(ctx, driver.Config{})
	check(err)
	client, err := aeron.Connect(ctx, aeron.Config{Dir: d.Dir()})
	check(err)
	sub, err = client.AddSubscription(ctx, "aeron:ipc", 1)
	check(err)
	pub, err = client.AddExclusivePublication(ctx, "aeron:ipc", 1)
	check(err)
	check(pub.WaitConnected(ctx))
	return pub, sub, func() { check(errors.Join(client.Close(), d.Close())) }
}

func ExampleRun() {
	ctx := context.Background()
	d, err := driver.LaunchEmbedded(ctx, driver.Config{})
	check(err)
	defer d.Close()

	// The function is called again, with a new client, whenever the driver is restarted.
	err = aeron.Run(ctx, aeron.Config{Dir: d.Dir()}, func(ctx context.Context, client *aeron.Client) error {
		orders, err := client.AddCounter(ctx, 1001, nil, "orders taken")
		if err != nil {
			return err
		}
		fmt.Println(orders.Add(1))
		return nil
	})
	check(err)
	// Output: 1
}

func ExampleSubscription_Consume() {
	ctx := context.Background()
	pub, sub, stop := connected(ctx)
	defer stop()
	for _, text := range []string{"buy", "sell", "close"} {
		_, err := pub.Send(ctx, []byte(text))
		check(err)
	}

	closed := errors.New("the market has closed")
	for {
		err := sub.Consume(ctx, func(data []byte, _ *aeron.Header) error {
			if string(data) == "close" {
				return closed
			}
			fmt.Printf("%s\n", data) // to keep data, copy it
			return nil
		})
		gap, ok := errors.AsType[*aeron.GapError](err)
		if !ok {
			fmt.Println(err)
			break
		}
		log.Printf("lost %d bytes; asking for a snapshot", gap.Bytes)
	}
	// Output:
	// buy
	// sell
	// the market has closed
}

func ExampleClient_Consume() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	d, err := driver.LaunchEmbedded(ctx, driver.Config{})
	check(err)
	defer d.Close()
	client, err := aeron.Connect(ctx, aeron.Config{Dir: d.Dir()})
	check(err)
	defer client.Close()

	seen := 0 // the handlers share it without a lock
	var consumers []aeron.Consumer
	for stream := range int32(2) {
		sub, err := client.AddSubscription(ctx, "aeron:ipc", stream)
		check(err)
		pub, err := client.AddPublication(ctx, "aeron:ipc", stream)
		check(err)
		_, err = pub.Send(ctx, []byte("hello"))
		check(err)
		consumers = append(consumers, aeron.Consumer{Subscription: sub, Handler: func(data []byte, _ *aeron.Header) error {
			fmt.Printf("stream %d: %s\n", stream, data)
			if seen++; seen == 2 {
				stop()
			}
			return nil
		}})
	}
	fmt.Println(client.Consume(ctx, consumers...))
	// Unordered output:
	// stream 0: hello
	// stream 1: hello
	// context canceled
}

func ExampleSubscription_Drain() {
	ctx := context.Background()
	pub, sub, stop := connected(ctx)
	defer stop()
	_, err := pub.Send(ctx, []byte("the last order"))
	check(err)

	check(sub.Drain(ctx, func(data []byte, _ *aeron.Header) error {
		fmt.Printf("%s\n", data)
		return nil
	}))
	fmt.Println(errors.Is(sub.Err(), aeron.ErrClosed))
	// Output:
	// the last order
	// true
}

func ExampleSubscription_Messages() {
	ctx := context.Background()
	pub, sub, stop := connected(ctx)
	defer stop()
	for _, text := range []string{"buy", "sell", "close"} {
		_, err := pub.Send(ctx, []byte(text))
		check(err)
	}

	for msg, err := range sub.Messages(ctx) {
		if gap, ok := errors.AsType[*aeron.GapError](err); ok {
			log.Printf("lost %d bytes; asking for a snapshot", gap.Bytes)
			continue
		}
		check(err)
		if string(msg.Data) == "close" {
			break
		}
		fmt.Printf("%s\n", msg.Data)
	}
	// Output:
	// buy
	// sell
}

func ExampleSubscription_Poll() {
	pub, sub, stop := connected(context.Background())
	defer stop()
	backoff := idle.NewBackoff()

	_, err := pub.Offer(make([]byte, 5000))
	for aeron.Retryable(err) {
		backoff.Idle(0)
		_, err = pub.Offer(make([]byte, 5000))
	}
	check(err)

	received := false
	handler := aeron.NewFragmentAssembler(func(data []byte, h *aeron.Header) {
		fmt.Println(len(data), "bytes, up to position", h.Position())
		received = true
	}).OnFragment
	for !received {
		n, err := sub.Poll(handler, 64)
		check(err)
		backoff.Idle(n)
	}
	// Output: 5000 bytes, up to position 5152
}

func ExampleClaim() {
	ctx := context.Background()
	pub, sub, stop := connected(ctx)
	defer stop()

	claim, err := pub.TryClaim(8)
	check(err) // a program that keeps the stream busy retries, as for Offer
	defer claim.Abort()
	binary.LittleEndian.PutUint64(claim.Bytes(), 42)
	check(claim.Commit())

	var msg aeron.Message
	check(sub.Receive(ctx, &msg))
	fmt.Println(binary.LittleEndian.Uint64(msg.Data))
	// Output: 42
}
