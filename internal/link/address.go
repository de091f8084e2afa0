package link

import "path/filepath"

// maxAddress is the longest socket path that every system takes.
const maxAddress = 103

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
