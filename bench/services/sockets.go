package main

import (
	"errors"
	"io"
	"log"
	"net"
	"strings"
)

// network returns "unix" for a path, and "tcp" for a host and port.
func network(address string) string {
	if strings.HasPrefix(address, "/") {
		return "unix"
	}
	return "tcp"
}

func listenSocket(address string) (net.Listener, error) { return net.Listen(network(address), address) }
func dialSocket(address string) (net.Conn, error)       { return net.Dial(network(address), address) }

// serveSink reads and drops all that its connections send.
func serveSink(listen func(string) (net.Listener, error)) func(string, func()) error {
	return func(address string, ready func()) error {
		l, err := listen(address)
		if err != nil {
			return err
		}
		for ready(); ; {
			conn, err := l.Accept()
			if err != nil {
				return err
			}
			go drain(conn)
		}
	}
}

func drain(conn net.Conn) {
	for buffer := make([]byte, 128<<10); ; {
		if _, err := conn.Read(buffer); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
	}
}

func dialSink(dial func(string) (net.Conn, error)) func(string) (operation, error) {
	return func(address string) (operation, error) {
		conn, err := dial(address)
		return func(data []byte) error {
			_, err := conn.Write(data)
			return err
		}, err
	}
}
