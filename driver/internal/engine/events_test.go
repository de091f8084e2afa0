package engine

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/settings"
)

// Other drivers send events that ours never does, so the test adds them to the broadcast.
func TestClientSurvivesRepeatedUnknownAndLongEvents(t *testing.T) {
	r := newRig(t, settings.Config{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	stepped := make(chan error)
	go func() {
		var err error
		for ; err == nil && ctx.Err() == nil; time.Sleep(100 * time.Microsecond) {
			_, err = r.engine.DoWork()
		}
		stepped <- err
	}()
	defer func() { cancel(); r.check(<-stepped) }()

	client, err := aeron.Connect(ctx, aeron.Config{Dir: r.engine.Dir(), DriverTimeout: time.Minute})
	r.check(err)
	defer client.Close()
	var withdrawals atomic.Int32
	images := make(chan *aeron.Image, 2)
	s, err := client.AddSubscriptionWith(ctx, "aeron:ipc", 1, aeron.SubscriptionConfig{
		OnAvailableImage:   func(image *aeron.Image) { images <- image },
		OnUnavailableImage: func(*aeron.Image) { withdrawals.Add(1) },
	})
	r.check(err)
	addImage := func() *aeron.Image {
		_, err := client.AddExclusivePublication(ctx, "aeron:ipc", 1)
		r.check(err)
		select {
		case image := <-images:
			return image
		case <-ctx.Done():
			t.Fatal("no image came")
			return nil
		}
	}

	gone := command.Event{Type: command.OnUnavailableImage, RegistrationID: addImage().CorrelationID(), SubscriptionID: s.RegistrationID(), StreamID: 1}
	long := gone
	long.Channel = strings.Repeat("x", 5000)
	r.engine.stepping.Lock()
	events := r.engine.cnc.Events
	err = errors.Join(
		events.Transmit(0x0FFF, make([]byte, 5000)),
		events.Transmit(int32(long.Type), long.Append(nil)),
		events.Transmit(int32(gone.Type), gone.Append(nil)),
	)
	r.engine.stepping.Unlock()
	r.check(err)

	addImage() // callbacks run in order
	equal(t, "the number of withdrawals", withdrawals.Load(), 1)
	r.check(client.Err())
}
