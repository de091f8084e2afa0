package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/aeron/aeron/aeronnet"
	"github.com/aeron/aeron/driver"
	dt "github.com/aeron/aeron/internal/duplex/duplextest"
)

func TestGRPCOverAeronnet(t *testing.T) {
	const longest = 100_000_000
	data := dt.Random(longest)
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		ctx := t.Context()
		l, err := aeronnet.Listen(ctx, h.Server, h.Channel, dt.StreamID)
		dt.Check(t, err)
		server, served := newEchoServer(grpc.MaxRecvMsgSize(longest)), make(chan error, 1)
		defer server.Stop()
		go func() { served <- server.Serve(l) }()
		conn, err := grpc.NewClient("passthrough:///server", grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
				return aeronnet.Dial(ctx, h.Caller, h.Channel, dt.StreamID)
			}),
			grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(longest)))
		dt.Check(t, err)
		defer conn.Close()

		sizes := []int{0, 1, 70_000, longest}
		if h.Transport == dt.Secure {
			sizes = sizes[:3]
		}
		for _, size := range sizes {
			request, reply := data[:size], []byte(nil)
			if err := conn.Invoke(ctx, "/bench/Echo", &request, &reply); err != nil || !bytes.Equal(reply, request) {
				t.Fatalf("unary: %d of %d bytes came back: %v", len(reply), size, err)
			}
		}

		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/bench/EchoEach")
		dt.Check(t, err)
		for i := range 100 {
			request, reply := data[i:i+i*i*10], []byte(nil)
			if err := errors.Join(stream.SendMsg(&request), stream.RecvMsg(&reply)); err != nil || !bytes.Equal(reply, request) {
				t.Fatalf("streaming: %d of %d bytes came back: %v", len(reply), len(request), err)
			}
		}
		dt.Check(t, stream.CloseSend())
		if err := stream.RecvMsg(new([]byte)); err != io.EOF {
			t.Errorf("the stream ends with %v", err)
		}

		server.GracefulStop()
		dt.Check(t, errors.Join(<-served, conn.Close()))
		h.CheckClosed()
	}, dt.IPC, dt.UDP, dt.Secure)
}
