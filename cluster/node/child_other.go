//go:build !linux

package node

import "syscall"

// childAttributes has nothing to ask for. If this process is killed, the consensus module stops when it misses the driver.
func childAttributes() *syscall.SysProcAttr { return nil }
