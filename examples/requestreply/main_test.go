package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/aerontest"
)

func TestRun(t *testing.T) {
	if err := run(t.Context(), serverAt(aerontest.FreeAddress(t), aerontest.FreeAddress(t))); err != nil {
		t.Fatal(err)
	}
}

func TestEachCallerGetsItsOwnReplies(t *testing.T) {
	at := serverAt(aerontest.FreeAddress(t), aerontest.FreeAddress(t))
	host := aerontest.Start(t)
	client := host.Client()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- serve(ctx, client, at) }()

	for _, name := range []string{"ann", "bob"} {
		c, err := dial(ctx, aerontest.Connect(t), at)
		if err != nil {
			t.Fatal(err)
		}
		if reply, err := c.call(ctx, name, time.Minute); err != nil || reply != strings.ToUpper(name) {
			t.Errorf("%s got %q, %v", name, reply, err)
		}
	}
	stop()
	if err := <-stopped; err != nil {
		t.Error(err)
	}
	host.CheckClosed()
}
