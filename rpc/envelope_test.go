package rpc_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/duplex"
	dt "github.com/aeron/aeron/internal/duplex/duplextest"
	"github.com/aeron/aeron/rpc"
)

// These tests build their messages from docs/services.md, and not with the package's encoder.
const typeRequest, typeReply, typeMore, typeCancel, typeStopping = 16, 17, 18, 19, 20

func message(kind, status byte, metadataLength uint16, payloadLength uint32, id uint64, body string) []byte {
	le := binary.LittleEndian
	b := le.AppendUint64(le.AppendUint32(le.AppendUint16([]byte{kind, status}, metadataLength), payloadLength), id)
	if kind == typeRequest {
		b = le.AppendUint64(b, 0)
	}
	return append(b, body...)
}

func request(id uint64, payload string) []byte {
	return message(typeRequest, 0, 0, uint32(len(payload)), id, payload)
}

func dialRaw(t *testing.T, h *dt.Hosts, messages ...[]byte) *duplex.Conn {
	t.Helper()
	raw, err := duplex.Dial(t.Context(), h.Caller, h.Channel, dt.StreamID, duplex.RPC)
	dt.Check(t, err)
	t.Cleanup(raw.Close)
	for _, m := range messages {
		_ = raw.Send(t.Context(), nil, m) // the server may have ended the connection already
	}
	return raw
}

func receive(ctx context.Context, raw *duplex.Conn) (got []byte, err error) {
	for got == nil && err == nil {
		raw.Wait(ctx)
		if _, err = raw.Poll(func(m []byte) error { got = bytes.Clone(m); return nil }, 1); err == nil {
			err = ctx.Err()
		}
	}
	return got, err
}

func TestServerSpeaksTheDocumentedEnvelope(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		stop := serve(t, h, func(ctx context.Context, request []byte) ([]byte, error) {
			return append(request, rpc.IncomingMetadata(ctx)["k"]...), nil
		})
		ctx, raw := dt.Context(t), dialRaw(t, h)
		for _, step := range [][][]byte{ // what is sent, and then the answer
			{message(typeRequest, 0, 6, 3, 7, "\x01\x00k\x01"), message(typeMore, 0, 0, 0, 7, "\x00vab"), message(typeMore, 0, 0, 0, 7, "c"), message(typeReply, 0, 0, 4, 7, "abcv")},
			{message(typeRequest, 0, 0, 9, 7, "half"), message(typeCancel, 0, 0, 0, 7, ""), message(typeReply, 3, 0, 0, 7, "")},
			{message(typeCancel, 0, 0, 0, 99, ""), request(0, ""), message(typeReply, 0, 0, 0, 0, "")},
		} {
			for _, m := range step[:len(step)-1] {
				dt.Check(t, raw.Send(ctx, nil, m))
			}
			if got, err := receive(ctx, raw); !bytes.Equal(got, step[len(step)-1]) {
				t.Errorf("got %q, %v; want %q", got, err, step[len(step)-1])
			}
		}
		dt.Check(t, stop())
		if got, err := receive(ctx, raw); !bytes.Equal(got, message(typeStopping, 0, 0, 0, 0, "")) {
			t.Errorf("when the server stops: %q, %v", got, err)
		}
		if _, err := receive(ctx, raw); err != duplex.ErrPeerClosed {
			t.Error(err)
		}
	}, dt.IPC)
}

// garbled are messages that a server must refuse, by the reason that it gives. It takes 2 calls of 100 bytes.
var garbled = map[string][][]byte{
	"an empty message":             {{}},
	"a header of only 16 bytes":    {request(1, "")[:16]},
	"type 17 from a caller":        {message(typeReply, 0, 0, 0, 1, "")},
	"type 18 out of turn":          {message(typeMore, 0, 0, 0, 1, "x")},
	"status 1":                     {message(typeRequest, 1, 0, 0, 1, "")},
	"where the limit is 100":       {message(typeRequest, 0, 0, 1<<32-1, 1, "")},
	"65535 bytes of metadata":      {message(typeRequest, 0, 65535, 0, 1, "")},
	"metadata ends inside a pair":  {message(typeRequest, 0, 3, 0, 1, "\x01\x00k")},
	"1 bytes more than the header": {message(typeRequest, 0, 0, 1, 1, "xy")},
	"2 bytes more than the header": {message(typeRequest, 0, 0, 2, 1, "x"), message(typeMore, 0, 0, 0, 1, "xyz")},
	"a negative timeout":           {append(request(1, "")[:23], 0x80)},
	"call 1 is in flight already":  {request(1, "wait"), request(1, "")},
	"call 3 is past the limit":     {request(1, "wait"), request(2, "wait"), request(3, "")},
	"type 1 with 1 bytes":          {{1}},
}

func TestGarbledEnvelopeEndsOnlyItsConnection(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		serve(t, h, newGate().handle, rpc.MaxCalls(2), rpc.MaxMessageLength(100))
		ctx, bystander := dt.Context(t), dial(t, h)
		for want, messages := range garbled {
			if _, err := receive(ctx, dialRaw(t, h, messages...)); !errors.Is(err, rpc.ErrConnectionLost) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			dt.Check(t, checkEcho(ctx, bystander, []byte("ok")))
		}
	})
}

func TestStalledCallerHoldsUpNobody(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		large, answered := make([]byte, 1<<20), make(chan struct{}, 3)
		stop := serve(t, h, func(_ context.Context, request []byte) ([]byte, error) {
			if string(request) != "large" {
				return request, nil
			}
			answered <- struct{}{}
			return large, nil
		}, rpc.StallTimeout(100*time.Millisecond))
		dialRaw(t, h, request(1, "large"), request(2, "large"), request(3, "large"))
		for range 3 {
			<-answered
		}
		dt.Check(t, checkEcho(dt.Context(t), dial(t, h), large))
		dt.Check(t, stop()) // not even the end of Serve, for long
	}, dt.IPC)
}

func FuzzRequests(f *testing.F) {
	for _, messages := range garbled {
		f.Add(dt.Script(messages...))
	}
	f.Add(dt.Script(message(typeRequest, 0, 6, 1, 7, "\x01\x00k\x01"), request(8, "x"), message(typeMore, 0, 0, 0, 7, "\x00va"), message(typeCancel, 0, 0, 0, 7, "")))
	h := dt.Start(f, dt.IPC, driver.Config{})
	serve(f, h, func(ctx context.Context, request []byte) ([]byte, error) {
		rpc.IncomingMetadata(ctx)
		return request, ctx.Err()
	}, rpc.MaxCalls(2), rpc.MaxMessageLength(100))
	bystander := dial(f, h)
	f.Fuzz(func(t *testing.T, script []byte) {
		ctx, raw := dt.Context(t), dialRaw(t, h)
		for m := range dt.Messages(script[:min(len(script), 1000)]) {
			_ = raw.Send(ctx, nil, m) // the server may have ended the connection already
		}
		_ = raw.Send(ctx, nil, []byte{0}) // and if not, it does now
		for raw.Err() == nil && ctx.Err() == nil {
			_, _ = receive(ctx, raw)
		}
		dt.Check(t, checkEcho(ctx, bystander, []byte("ok")))
	})
}

func FuzzReplies(f *testing.F) {
	for _, messages := range [][][]byte{
		{message(typeReply, 0, 0, 2, 1, "o"), message(typeMore, 0, 0, 0, 1, "k")}, {message(typeReply, 2, 0, 2, 1, "no")}, {message(typeReply, 3, 0, 0, 1, "")},
		{message(typeReply, 0, 0, 2, 2, "no")}, {message(typeReply, 0, 0, 99, 2, "")}, {message(typeReply, 9, 0, 0, 1, "")}, {message(typeReply, 0, 0, 1<<31, 1, "")},
		{message(typeStopping, 0, 0, 0, 0, "")}, {request(1, "")}, {{5}}, {{typeReply}},
	} {
		f.Add(dt.Script(messages...))
	}
	h := dt.Start(f, dt.IPC, driver.Config{})
	cfg := duplex.Config{Protocol: duplex.RPC, MaxConns: duplex.DefaultMaxConns, Limits: duplex.Limits{Calls: 2, MessageLength: 100}}
	l, err := duplex.Listen(f.Context(), h.Server, h.Channel, dt.StreamID, cfg)
	dt.Check(f, err)
	f.Cleanup(l.Close)
	f.Fuzz(func(t *testing.T, script []byte) {
		ctx, conn := dt.Context(t), dial(t, h)
		raw, err := l.Accept()
		dt.Check(t, err)
		defer raw.Close()
		go func() {
			_, _ = receive(ctx, raw)
			for m := range dt.Messages(script[:min(len(script), 1000)]) {
				_ = raw.Send(ctx, nil, m) // the caller may have ended the connection already
			}
			raw.Abort(errors.New("that is all"))
		}()
		reply, err := conn.Call(ctx, nil)
		if _, failed := errors.AsType[*rpc.HandlerError](err); err != nil && !failed {
			expect(t, err, rpc.ErrConnectionLost)
		} else if len(reply) > 100 {
			t.Errorf("a reply of %d bytes", len(reply))
		}
	})
}
