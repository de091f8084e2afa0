//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"time"

	"github.com/aeron/aeron/internal/testkit/peer"
)

// A natsPipe speaks just enough of NATS's text protocol to publish on one subject and hear another.
// Like NATS's own client, it gathers messages in a buffer.
type natsPipe struct {
	conn    net.Conn
	in      *bufio.Reader
	out     *bufio.Writer
	publish string
}

// startNATS starts a server, and returns its address once it listens.
func (r *rig) startNATS(ctx context.Context) (address string, err error) {
	path, err := exec.LookPath("nats-server")
	if err != nil {
		return "", unavailable{errors.New("needs nats-server")}
	}
	if address, err = freeTCPAddress(); err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(address)
	server, err := peer.Native(path, "--addr", host, "--port", port).Start(nil)
	if err != nil {
		return "", err
	}
	r.own(server, server.Kill)
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			return address, conn.Close()
		}
	}
	return "", server.Explain(ctx.Err())
}

func freeTCPAddress() (string, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return free.Addr().String(), free.Close()
}

func natsPipes(ctx context.Context, r *rig) (a, b pipe, err error) {
	address, err := r.startNATS(ctx)
	if err != nil {
		return nil, nil, err
	}
	if a, err = dialNATS(address, "forth", "back"); err == nil {
		b, err = dialNATS(address, "back", "forth")
	}
	return a, b, err
}

func dialNATS(address, publish, subscribe string) (pipe, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	const bufferSize = 32 << 10
	p := &natsPipe{conn, bufio.NewReaderSize(conn, bufferSize), bufio.NewWriterSize(conn, bufferSize), "PUB " + publish + " "}
	_, err = fmt.Fprintf(conn, "CONNECT {\"verbose\":false}\r\nSUB %s 1\r\nPING\r\n", subscribe)
	for line := ""; err == nil && line != "PONG\r\n"; {
		line, err = p.in.ReadString('\n')
	}
	return p, err
}

func (p *natsPipe) send(message []byte) error {
	b := strconv.AppendInt(append(p.out.AvailableBuffer(), p.publish...), int64(len(message)), 10)
	_, err := p.out.Write(append(append(append(b, "\r\n"...), message...), "\r\n"...))
	return err
}

func (p *natsPipe) receive(message []byte) (int, error) {
	for {
		// Skipped lines are the end of the last message and pings, which may go unanswered for minutes.
		line, err := p.in.ReadSlice('\n')
		if err != nil {
			return 0, err
		}
		if bytes.HasPrefix(line, []byte("MSG ")) {
			n, err := strconv.Atoi(string(bytes.TrimSpace(line[bytes.LastIndexByte(line, ' '):])))
			if err != nil {
				return 0, err
			}
			return io.ReadFull(p.in, message[:min(n, len(message))])
		}
	}
}

func (p *natsPipe) flush() error { return p.out.Flush() }
func (p *natsPipe) close()       { p.conn.Close() }
