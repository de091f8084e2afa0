// Package link is the socket between our driver and each Go client. Nothing
// crosses it but a greeting each way: it exists so that the kernel tells either
// side at once when the other dies, whichever containers they are in.
package link

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/aeron/aeron/internal/bell"
)

// SocketName is the socket's name in the driver's directory.
const SocketName = "driver.sock"

// version changes with anything that linked parties must agree on: this
// greeting, the bells, or our fields in a log. Parties that differ do not link,
// and treat each other as upstream's.
const version = 0x326b6e6c // "lnk2"

// Hello is the client's greeting.
type Hello struct {
	ClientID int64
	PID      int64 // as the client sees it
	// CounterEvents asks the driver to wake the client for other clients' counter events too.
	CounterEvents bool
}

// Welcome is the driver's answer.
type Welcome struct {
	// Slot is the client's bell, or bell.None.
	Slot bell.Slot
	// StartTime is the start time in the driver's cnc.dat. A client compares it
	// with the file that it has mapped, which may be an earlier driver's.
	StartTime int64
}

type greeting[T any] struct {
	Version uint32
	Body    T
}

// ErrVersion is returned by [Dial] when the driver speaks another version.
var ErrVersion = errors.New("the driver's link is of another version")

func send[T any](c io.Writer, body T) error {
	return binary.Write(c, binary.LittleEndian, greeting[T]{version, body})
}

func receive[T any](c io.Reader) (body T, err error) {
	var v uint32
	if err := binary.Read(c, binary.LittleEndian, &v); err != nil {
		return body, err
	}
	if v != version {
		return body, ErrVersion
	}
	err = binary.Read(c, binary.LittleEndian, &body)
	return body, err
}

// Conn is a client's end of the link.
type Conn struct {
	Welcome
	conn net.Conn
}

// Dial links a client to the driver in dir.
func Dial(ctx context.Context, dir string, hello Hello) (*Conn, error) {
	var conn net.Conn
	err := withAddress(dir, func(address string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", address)
		return err
	})
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	_ = send(conn, hello) // fails if the driver has already refused us, and its answer can still be read
	welcome, err := receive[Welcome](conn)
	if err == nil && welcome.Slot == refused {
		err = readRefusal(conn)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err == nil && welcome.Slot != bell.None && (welcome.Slot < bell.FirstClient || welcome.Slot >= bell.Slots-1) {
		err = fmt.Errorf("the driver gave out the bell slot %d", welcome.Slot)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &Conn{welcome, conn}, nil
}

// Wait returns once the driver has gone, or Close is called.
func (c *Conn) Wait() { _, _ = io.Copy(io.Discard, c.conn) }

// Close ends the link. The driver then frees everything that the client holds.
func (c *Conn) Close() error { return c.conn.Close() }
