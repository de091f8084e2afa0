package aeronnet_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/aeron/aeron/aeronnet"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/duplex"
	dt "github.com/aeron/aeron/internal/duplex/duplextest"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

func listen(tb testing.TB, h *dt.Hosts, options ...aeronnet.Option) net.Listener {
	tb.Helper()
	l, err := aeronnet.Listen(tb.Context(), h.Server, h.Channel, dt.StreamID, options...)
	dt.Check(tb, err)
	tb.Cleanup(func() { l.Close() })
	return l
}

func pipe(ctx context.Context, h *dt.Hosts, l net.Listener) (dialed, accepted net.Conn, stop func(), err error) {
	if dialed, err = aeronnet.Dial(ctx, h.Caller, h.Channel, dt.StreamID); err != nil {
		return nil, nil, nil, err
	}
	accepted, err = l.Accept()
	return dialed, accepted, func() { dialed.Close(); accepted.Close() }, err
}

func connect(tb testing.TB, h *dt.Hosts, l net.Listener) (dialed, accepted net.Conn) {
	tb.Helper()
	dialed, accepted, stop, err := pipe(tb.Context(), h, l)
	dt.Check(tb, err)
	tb.Cleanup(stop)
	return dialed, accepted
}

func closeWrite(c net.Conn) error { return c.(interface{ CloseWrite() error }).CloseWrite() }

// fill writes data until the connection takes no more, and returns how much it took.
func fill(t *testing.T, c net.Conn, data []byte) (total int) {
	t.Helper()
	for n := 1; n > 0 || total == 0; total += n {
		dt.Check(t, c.SetWriteDeadline(time.Now().Add(30*time.Millisecond)))
		var err error
		if n, err = c.Write(data[total:]); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("after %d bytes that nobody reads: %v", total+n, err)
		}
	}
	dt.Check(t, c.SetWriteDeadline(time.Time{}))
	return total
}

func TestNettest(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		l := listen(t, h)
		nettest.TestConn(t, func() (a, b net.Conn, stop func(), err error) { return pipe(t.Context(), h, l) })
	}, dt.IPC, dt.UDP, dt.Secure)
}

func TestHalfClose(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		dialed, accepted := connect(t, h, listen(t, h))
		data := dt.Random(2 << 20)
		sent := fill(t, dialed, data)
		dt.Check(t, closeWrite(dialed)) // it needs no room
		if _, err := dialed.Write([]byte{1}); err == nil {
			t.Error("a write after CloseWrite succeeded")
		}
		if got, err := io.ReadAll(accepted); err != nil || !bytes.Equal(got, data[:sent]) {
			t.Fatalf("read %d of %d bytes: %v", len(got), sent, err)
		}
		go func() {
			_, _ = accepted.Write(data) // the reader checks it
			accepted.Close()
		}()
		if got, err := io.ReadAll(dialed); err != nil || !bytes.Equal(got, data) {
			t.Errorf("the other way, read %d of %d bytes: %v", len(got), len(data), err)
		}
	})
}

func TestCloseDeliversWhatWasWrittenEvenIfTheProgramEnds(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		l := listen(t, h)
		dialed, accepted := connect(t, h, l)
		data := dt.Random(2 << 20)
		sent := fill(t, dialed, data)

		other, otherAccepted := connect(t, h, l) // is not held up by the first
		_, err := other.Write([]byte("x"))
		dt.Check(t, err)
		_, err = otherAccepted.Read(make([]byte, 1))
		dt.Check(t, err)

		dt.Check(t, errors.Join(dialed.Close(), h.Caller.Close()))
		if got, err := io.ReadAll(accepted); err != nil || !bytes.Equal(got, data[:sent]) {
			t.Errorf("read %d of %d bytes: %v", len(got), sent, err)
		}
		if _, err := accepted.Write([]byte{1}); !errors.Is(err, aeronnet.ErrConnectionLost) {
			t.Errorf("a write to a closed peer: %v", err)
		}
		if _, err := dialed.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
			t.Errorf("a read after Close: %v", err)
		}
	})
}

func TestBlockedWriteFailsWhenThePeerCloses(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		dialed, accepted := connect(t, h, listen(t, h))
		data := dt.Random(2 << 20)
		fill(t, dialed, data)
		time.AfterFunc(10*time.Millisecond, func() { accepted.Close() })
		var err error
		for err == nil { // as on TCP, the closing peer may discard some first
			_, err = dialed.Write(data)
		}
		if !errors.Is(err, aeronnet.ErrConnectionLost) {
			t.Error(err)
		}
	})
}

func TestDeadPeerIsNoEndOfFile(t *testing.T) {
	for name, kill := range map[string]func(*dt.Hosts){
		"client": func(h *dt.Hosts) { h.Caller.Close() },
		"driver": func(h *dt.Hosts) { h.CallerDriver.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			dt.Each(t, driver.Config{ImageLivenessTimeout: 2 * time.Second, StatusMessageTimeout: 20 * time.Millisecond}, func(t *testing.T, h *dt.Hosts) {
				dialed, accepted := connect(t, h, listen(t, h))
				_, err := dialed.Write([]byte("partial"))
				dt.Check(t, err)
				_, err = accepted.Read(make([]byte, 4))
				dt.Check(t, err)
				kill(h)
				if got, err := io.ReadAll(accepted); string(got) != "ial" || !errors.Is(err, aeronnet.ErrConnectionLost) {
					t.Errorf("read %q, %v", got, err)
				}
			})
		})
	}
}

func TestLossIsRepaired(t *testing.T) {
	if testenv.Isolate(t) == nil {
		return
	}
	// The repairs that follow Close need longer than the linger that aerontest gives.
	cfg := driver.Config{ReceiveDataLoss: driver.Loss{Rate: 0.05, Seed: new(int64(1))}, PublicationLinger: dt.Patience}
	dt.Each(t, cfg, func(t *testing.T, h *dt.Hosts) {
		dialed, accepted := connect(t, h, listen(t, h))
		data := dt.Random(1 << 20)
		go func() {
			_, _ = dialed.Write(data) // the reader checks it
			dialed.Close()
		}()
		if got, err := io.ReadAll(accepted); err != nil || !bytes.Equal(got, data) {
			t.Errorf("read %d of %d bytes: %v", len(got), len(data), err)
		}
	}, dt.UDP)
}

func TestLimitOnConnections(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		connect(t, h, listen(t, h, aeronnet.MaxConns(1)))
		if _, err := aeronnet.Dial(t.Context(), h.Caller, h.Channel, dt.StreamID); !errors.Is(err, aeronnet.ErrRefused) {
			t.Error(err)
		}
	}, dt.IPC)
}

func TestReadAndWriteAllocateNothing(t *testing.T) {
	h := dt.Start(t, dt.IPC, driver.Config{})
	dialed, accepted := connect(t, h, listen(t, h))
	buffer := make([]byte, 40_000)
	if n := testing.AllocsPerRun(200, func() {
		_, err := dialed.Write(buffer)
		dt.Check(t, err)
		_, err = io.ReadFull(accepted, buffer)
		dt.Check(t, err)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// FuzzMessages sends any messages and then closes. The reader must get the data up to the first end or fault,
// and another connection must not notice.
func FuzzMessages(f *testing.F) {
	const data, finish, closing = 16, 17, 5
	for _, seed := range [][][]byte{
		{{data, 'a'}, {data}, {data, 'b', 'c'}}, {{data, 'a'}, {finish}, {data, 'b'}}, {{data, 'a'}, {finish, 0}},
		{{}}, {{data, 'a'}, {99}}, {{closing}, {data, 'b'}}, {{6, 'n', 'o'}}, {{1, 1, 2}},
	} {
		f.Add(dt.Script(seed...))
	}
	h := dt.Start(f, dt.IPC, driver.Config{})
	l := listen(f, h)
	bystander, itsPeer := connect(f, h, l)
	f.Fuzz(func(t *testing.T, script []byte) {
		raw, err := duplex.Dial(t.Context(), h.Caller, h.Channel, dt.StreamID, duplex.ByteStream)
		dt.Check(t, err)
		accepted, err := l.Accept()
		dt.Check(t, err)
		defer accepted.Close()
		var want []byte
		var wantErr error
		ended := false
		for m := range dt.Messages(script[:min(len(script), 1000)]) {
			dt.Check(t, raw.Send(t.Context(), nil, m))
			switch {
			case ended:
			case len(m) > 0 && m[0] == data:
				want = append(want, m[1:]...)
			case len(m) == 1 && (m[0] == finish || m[0] == closing):
				ended = true
			default:
				ended, wantErr = true, aeronnet.ErrConnectionLost
			}
		}
		raw.Close()
		if got, err := io.ReadAll(accepted); !bytes.Equal(got, want) || !errors.Is(err, wantErr) {
			t.Errorf("read %q, %v; want %q, %v", got, err, want, wantErr)
		}
		_, err = bystander.Write([]byte{1})
		dt.Check(t, err)
		_, err = itsPeer.Read(make([]byte, 1))
		dt.Check(t, err)
	})
}
