package link

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
)

// maxAddress is the longest socket path that every system takes.
const maxAddress = 103

// Windows reports socket errors with numbers of its own, which match none of package syscall's names.
const (
	errWSAFamily  = syscall.Errno(10047) // WSAEAFNOSUPPORT
	errWSARefused = syscall.Errno(10061) // WSAECONNREFUSED
)

// Unsupported reports whether err says that there can be no Unix socket in the
// directory: the system has none, as Windows Server 2016 and Wine, or the file
// system has none, or a security policy forbids them. Clients and driver then
// work without a link, and notice each other's death by timeouts.
func Unsupported(err error) bool {
	return slices.ContainsFunc(
		[]error{errors.ErrUnsupported, fs.ErrPermission, syscall.EINVAL, syscall.EAFNOSUPPORT, errWSAFamily},
		func(cause error) bool { return errors.Is(err, cause) })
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
