package aeronnet_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/aeron/aeron/aeronnet"
	"github.com/aeron/aeron/driver"
	dt "github.com/aeron/aeron/internal/duplex/duplextest"
)

// serveHTTP starts a server that echoes each request's body as it arrives, and returns a client of it.
func serveHTTP(t *testing.T, h *dt.Hosts, http2 bool) *http.Client {
	var protocols http.Protocols
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	server := &http.Server{Protocols: &protocols, ReadHeaderTimeout: dt.Patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex() // the client checks all of this
		for buffer := make([]byte, 64<<10); ; {
			n, err := r.Body.Read(buffer)
			_, _ = w.Write(buffer[:n])
			if _ = control.Flush(); err != nil {
				return
			}
		}
	})}
	l := listen(t, h)
	go server.Serve(l) //nolint:errcheck // it fails with Close
	transport := &http.Transport{Protocols: &protocols, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return aeronnet.Dial(ctx, h.Caller, h.Channel, dt.StreamID)
	}}
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		server.Close()
	})
	return &http.Client{Transport: transport}
}

func post(t *testing.T, client *http.Client, body io.Reader) io.Reader {
	t.Helper()
	response, err := client.Post("http://server/", "", body)
	dt.Check(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response.Body
}

func TestHTTPUnaryAndStreaming(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("http2=", http2), func(t *testing.T) {
			dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
				client := serveHTTP(t, h, http2)
				for _, size := range []int{0, 1, 5000, 300_000, 2} {
					want := dt.Random(size)
					if got, err := io.ReadAll(post(t, client, bytes.NewReader(want))); err != nil || !bytes.Equal(got, want) {
						t.Fatalf("got %d of %d bytes: %v", len(got), size, err)
					}
				}
				r, w := io.Pipe()
				defer w.Close()
				go fmt.Fprintln(w, 0)
				lines := bufio.NewScanner(post(t, client, r))
				for i := range 20 { // each line is sent only once the last has come back
					if !lines.Scan() || lines.Text() != fmt.Sprint(i) {
						t.Fatalf("line %d is %q: %v", i, lines.Text(), lines.Err())
					}
					fmt.Fprintln(w, i+1)
				}
			}, dt.IPC, dt.UDP, dt.Secure)
		})
	}
}

func TestHTTPWithAHundredMegabytes(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		block, sent, got := dt.Random(1_000_000), crc32.NewIEEE(), crc32.NewIEEE()
		var blocks []io.Reader
		for range 100 {
			sent.Write(block)
			blocks = append(blocks, bytes.NewReader(block))
		}
		n, err := io.Copy(got, post(t, serveHTTP(t, h, false), io.MultiReader(blocks...)))
		if err != nil || n != 100_000_000 || got.Sum32() != sent.Sum32() {
			t.Errorf("%d bytes came back, with checksum %x for %x: %v", n, got.Sum32(), sent.Sum32(), err)
		}
	})
}
