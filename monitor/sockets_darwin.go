package monitor

import "golang.org/x/sys/unix"

func socketLimits() ([]socketLimit, error) {
	const setting = "kern.ipc.maxsockbuf"
	limit, err := unix.SysctlUint32(setting)
	return []socketLimit{{setting, int(limit)}}, err
}
