//go:build !linux

package node

import "syscall"

// prepareChild has nothing to ask for. If this process is killed, the consensus module stops when it misses the driver.
func prepareChild() *syscall.SysProcAttr { return nil }
