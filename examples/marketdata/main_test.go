package main

import (
	"context"
	"testing"
	"time"

	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

func check(t *testing.T, pub, sub string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	consumers, err := run(ctx, pub+"term-length=64k", sub)
	if err != nil || len(consumers) != 3 {
		t.Fatalf("%d consumers, %v", len(consumers), err)
	}
	for _, c := range consumers {
		if c.last != ticks || c.count != c.last-c.first+1 || (c.first > 1) != (c.name == "late") {
			t.Errorf("%+v", *c)
		}
	}
}

func TestIPC(t *testing.T) { check(t, "aeron:ipc?", "aeron:ipc") }

func TestMultiDestinationCast(t *testing.T) {
	control := "aeron:udp?control=" + aerontest.FreeAddress(t)
	check(t, control+"|control-mode=dynamic|", control+"|endpoint="+aerontest.FreeAddress(t))
}

func TestMulticast(t *testing.T) {
	if testenv.Isolate(t) != nil {
		const group = "aeron:udp?endpoint=239.255.0.1:40123|interface=127.0.0.1|"
		check(t, group, group)
	}
}
