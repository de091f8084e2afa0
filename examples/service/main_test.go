package main

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
)

func TestSurvivesDriverRestart(t *testing.T) {
	aerontest.CheckLeaks(t)
	d := aerontest.Start(t)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- serve(ctx, d.Config()) }()

	for _, want := range []string{"1: hello", "2: hello", "3: hello"} {
		if got, err := ask(ctx, d.Client(), "hello"); got != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
		d.Restart()
	}
	stop()
	if err := <-stopped; !errors.Is(err, context.Canceled) {
		t.Errorf("the service ended with %v", err)
	}
}

func ask(ctx context.Context, client *aeron.Client, text string) (string, error) {
	sub, err := client.AddSubscription(ctx, channel, outStream)
	if err != nil {
		return "", err
	}
	pub, err := client.AddPublication(ctx, channel, inStream)
	if err != nil {
		return "", err
	}
	if _, err := pub.Send(ctx, []byte(text)); err != nil {
		return "", err
	}
	var reply aeron.Message
	err = sub.Receive(ctx, &reply)
	return string(reply.Data), err
}
