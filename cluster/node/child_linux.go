package node

import "syscall"

// childAttributes has the JVM die with this process, and keeps a terminal's Ctrl-C from it, so that Run stops the parts in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
