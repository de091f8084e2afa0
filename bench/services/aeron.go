package main

import (
	"context"
	"net"
	"sync"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aeronnet"
	"github.com/aeron/aeron/rpc"
)

const streamID = 1001

var connect = sync.OnceValues(func() (*aeron.Client, error) {
	return aeron.Connect(context.Background(), aeron.Config{})
})

func serveRPC(channel string, ready func()) error {
	client, err := connect()
	if err != nil {
		return err
	}
	ready() // Dial waits for the server
	return rpc.Serve(context.Background(), client, channel, streamID,
		func(_ context.Context, request []byte) ([]byte, error) { return request, nil })
}

func dialRPC(channel string) (operation, error) {
	client, err := connect()
	if err != nil {
		return nil, err
	}
	conn, err := rpc.Dial(context.Background(), client, channel, streamID)
	return echo(conn.Call), err
}

func listenAeron(channel string) (net.Listener, error) {
	client, err := connect()
	if err != nil {
		return nil, err
	}
	return aeronnet.Listen(context.Background(), client, channel, streamID)
}

func dialAeron(channel string) (net.Conn, error) {
	client, err := connect()
	if err != nil {
		return nil, err
	}
	return aeronnet.Dial(context.Background(), client, channel, streamID)
}
