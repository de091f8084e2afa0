// Dutycycle runs a driver, a client, a publisher and a subscriber from one loop.
// Messages are written and read in place in shared memory, and nothing blocks.
package main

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

const channel, stream, messages = "aeron:ipc", 1001, 100_000

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	d, err := driver.LaunchEmbedded(ctx, driver.Config{ThreadingMode: driver.Invoker})
	if err != nil {
		return err
	}
	defer d.Close()
	client, err := aeron.Connect(ctx, aeron.Config{Dir: d.Dir(), UseInvoker: true})
	if err != nil {
		return err
	}
	defer client.Close()

	// loop runs the driver and the client beside step, until that is done.
	strategy := idle.NewBackoff()
	loop := func(step func() (work int, done bool, err error)) error {
		for {
			driverWork, driverErr := d.DoWork()
			clientWork, clientErr := client.DoWork()
			work, done, err := step()
			if err := errors.Join(driverErr, clientErr, err); done || err != nil {
				return err
			}
			strategy.Idle(driverWork + clientWork + work)
		}
	}

	// A blocking Add would wait for a driver that only this goroutine runs.
	pendingSub, pendingPub := client.AsyncAddSubscription(channel, stream), client.AsyncAddExclusivePublication(channel, stream)
	var a app
	if err := loop(func() (int, bool, error) {
		sub, haveSub, subErr := pendingSub.Poll()
		pub, havePub, pubErr := pendingPub.Poll()
		a.sub, a.pub = sub, pub
		return 0, haveSub && havePub, errors.Join(subErr, pubErr)
	}); err != nil {
		return err
	}
	if err := loop(a.step); err != nil {
		return err
	}
	fmt.Printf("%d messages add up to %d\n", a.received, a.sum)
	return nil
}

type app struct {
	pub                 *aeron.ExclusivePublication
	sub                 *aeron.Subscription
	sent, received, sum uint64
}

// step does a bounded amount of work, so that the rest of the loop is never kept waiting.
func (a *app) step() (work int, done bool, err error) {
	const batch = 256
	for ; work < batch && a.sent < messages; work++ {
		claim, err := a.pub.TryClaim(8)
		if aeron.Retryable(err) {
			break
		} else if err != nil {
			return 0, false, err
		}
		a.sent++
		binary.LittleEndian.PutUint64(claim.Bytes(), a.sent)
		if err := claim.Commit(); err != nil {
			return 0, false, err
		}
	}
	read, err := a.sub.Poll(a.onMessage, batch)
	return work + read, a.received == messages, err
}

// onMessage borrows data, which is the log itself, until it returns.
func (a *app) onMessage(data []byte, _ *aeron.Header) {
	a.received++
	a.sum += binary.LittleEndian.Uint64(data)
}
