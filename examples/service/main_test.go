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

func TestResetsAndFinishesItsWorkWhenStopped(t *testing.T) {
	d := aerontest.Start(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- serve(serving, d.Config()) }()
	check := func(_ any, err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}

	client := d.Client()
	replies, err := client.AddSubscription(ctx, channel, outStream)
	check(nil, err)
	in, err := client.AddPublication(ctx, channel, inStream)
	check(nil, err)
	resets, err := client.AddPublication(ctx, channel, resetStream)
	check(nil, err)
	var reply aeron.Message
	check(in.Send(ctx, []byte("before")))
	check(nil, replies.Receive(ctx, &reply))
	check(resets.Send(ctx, nil))
	check(nil, resets.Flush(ctx))

	const backlog = 1000
	for range backlog {
		check(in.Send(ctx, []byte("after")))
	}
	stop()
	<-stopped
	for range backlog {
		check(nil, replies.Receive(ctx, &reply))
	}
	if string(reply.Data) != "1000: after" {
		t.Errorf("the last reply was %q", reply.Data)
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
