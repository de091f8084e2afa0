package link

import (
	"errors"
	"path/filepath"
	"syscall"
)

// maxAddress is the longest socket path that every system takes.
const maxAddress = 103

// Unsupported reports whether err says that the system has no Unix sockets, as
// Windows Server 2016 and Wine have none. Clients and driver then go unlinked.
func Unsupported(err error) bool {
	const wsaEAFNoSupport = syscall.Errno(10047)
	return errors.Is(err, wsaEAFNoSupport)
}

// withAddress calls use with an address of dir's socket, however long dir is.
func withAddress(dir string, use func(address string) error) error {
	address, err := filepath.Abs(filepath.Join(dir, SocketName))
	if err != nil {
		return err
	}
	if len(address) <= maxAddress {
		return use(address)
	}
	return withShortPath(dir, func(short string) error { return use(filepath.Join(short, SocketName)) })
}
