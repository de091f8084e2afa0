//go:build unix

package settings

import "syscall"

func closeSocket(fd int) { _ = syscall.Close(fd) }
