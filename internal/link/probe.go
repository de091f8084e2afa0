package link

import (
	"errors"
	"net"
	"syscall"
	"time"
)

// Abandoned reports whether dir holds the socket of a driver that has gone. It does not register a client.
func Abandoned(dir string) bool {
	err := withAddress(dir, func(address string) error {
		conn, err := net.DialTimeout("unix", address, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return nobodyListens(err)
}

func nobodyListens(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, errWSARefused)
}
