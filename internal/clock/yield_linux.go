package clock

import "golang.org/x/sys/unix"

// YieldThread lets another thread have the processor, if one is waiting for it. It does nothing but on Linux.
func YieldThread() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
