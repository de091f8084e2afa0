//go:build interop

package interop

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/rpc"
)

// A Java program makes calls from the manual's description, and package rpc runs on upstream's driver.
func TestCallsWithJavaClientAndDriver(t *testing.T) {
	const stream, repeats = 77, 20_000 // a reply of several parts
	theirDriver := testenv.JavaDriver(t)
	onTheirs, onOurs := connect(t, theirDriver, aeron.Config{}), aerontest.Connect(t)
	toOurs, toTheirs := aerontest.UDPChannel(t), aerontest.UDPChannel(t)

	ctx, stop := context.WithCancel(patiently(t))
	var servers sync.WaitGroup
	defer servers.Wait()
	defer stop()
	for channel, client := range map[string]*aeron.Client{"aeron:ipc": onTheirs, toTheirs: onTheirs, toOurs: onOurs} {
		servers.Go(func() {
			repeat := func(_ context.Context, request []byte) ([]byte, error) { return bytes.Repeat(request, repeats), nil }
			if err := rpc.Serve(ctx, client, channel, stream, repeat); err != nil {
				t.Error(err)
			}
		})
	}
	want := strings.Repeat("ping", repeats)

	for channel, client := range map[string]*aeron.Client{"aeron:ipc": onTheirs, toTheirs: onOurs, toOurs: onTheirs} {
		conn := must(rpc.Dial(ctx, client, channel, stream))(t)
		if reply, err := conn.Call(ctx, []byte("ping")); string(reply) != want {
			t.Errorf("%s: got %d bytes, %v", channel, len(reply), err)
		}
		conn.Close()
	}

	program := testenv.Java(t, peer.JarVar, "testdata/Caller.java").Program("Caller", "77", "ping", "aeron:ipc", toOurs)
	java := must(program.Start(nil, "aeron.dir="+theirDriver.Dir))(t)
	defer java.Kill()
	for range 2 {
		if line := must(java.ReadLine(ctx))(t); line != "status 0: "+want {
			t.Errorf("Java got %.40q, of %d bytes", line, len(line))
		}
	}
}
