package settings

import (
	_ "net" // starts Winsock
	"syscall"
)

func closeSocket(fd syscall.Handle) { _ = syscall.Closesocket(fd) }
