package main

import (
	"context"
	"io"
	"log"
	"net"
	"runtime"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
)

// rawCodec spares gRPC the cost of Protocol Buffers, since the other kinds send plain bytes too.
type rawCodec struct{}

func (rawCodec) Name() string { return "raw" }

func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(*v.(*[]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	*v.(*[]byte) = data.Materialize()
	return nil
}

func serveGRPC(address string, ready func()) error {
	l, err := listenSocket(address)
	if err != nil {
		return err
	}
	ready()
	return newEchoServer(grpc.NumStreamWorkers(uint32(runtime.NumCPU()))).Serve(l)
}

func newEchoServer(options ...grpc.ServerOption) *grpc.Server {
	unary := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		var request []byte
		return &request, decode(&request)
	}
	streaming := func(_ any, stream grpc.ServerStream) (err error) {
		for err == nil {
			var message []byte
			if err = stream.RecvMsg(&message); err == io.EOF {
				return nil
			} else if err == nil {
				err = stream.SendMsg(&message)
			}
		}
		return err
	}
	server := grpc.NewServer(append(options, grpc.ForceServerCodecV2(rawCodec{}))...)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "bench",
		Methods:     []grpc.MethodDesc{{MethodName: "Echo", Handler: unary}},
		Streams:     []grpc.StreamDesc{{StreamName: "EchoEach", Handler: streaming, ClientStreams: true, ServerStreams: true}},
	}, nil)
	return server
}

func dialGRPC(address string) (operation, error) {
	conn, err := grpc.NewClient("passthrough:///server", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return dialSocket(address) }),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{})))
	return echo(func(ctx context.Context, request []byte) (reply []byte, err error) {
		err = conn.Invoke(ctx, "/bench/Echo", &request, &reply)
		return reply, err
	}), err
}

const subject = "echo"

func serveNATS(address string, ready func()) error {
	conn, err := nats.Connect(address)
	if err != nil {
		return err
	}
	_, err = conn.Subscribe(subject, func(m *nats.Msg) {
		if err := m.Respond(m.Data); err != nil {
			log.Fatal(err)
		}
	})
	if err == nil {
		err = conn.Flush()
	}
	if err != nil {
		return err
	}
	ready()
	select {}
}

func dialNATS(address string) (operation, error) {
	conn, err := nats.Connect(address)
	return echo(func(ctx context.Context, request []byte) ([]byte, error) {
		m, err := conn.RequestWithContext(ctx, subject, request)
		if err != nil {
			return nil, err
		}
		return m.Data, nil
	}), err
}
