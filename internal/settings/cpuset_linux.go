package settings

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// readCPUSet returns, in order, the processors that a thread of this process can
// be pinned to. They may be more than it runs on now, as after taskset. The
// kernel narrows a requested affinity to the online processors of the cpuset
// (sched_setaffinity(2)), so asking for all finds them with either version of cgroups.
func readCPUSet() ([]int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, all, allowed unix.CPUSet
	all.Fill()
	err := unix.SchedGetaffinity(0, &before)
	if err == nil {
		err = unix.SchedSetaffinity(0, &all)
	}
	if err == nil {
		defer unix.SchedSetaffinity(0, &before) //nolint:errcheck // the thread had this affinity a moment ago
		err = unix.SchedGetaffinity(0, &allowed)
	}
	if err != nil {
		return nil, fmt.Errorf("the system refuses to pin threads: %w", err)
	}
	var cpus []int
	for cpu := range maxProcessors {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}
