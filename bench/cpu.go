//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/testkit/workload"
)

// watchIdle returns a function that gives the most cores that can have been idle since this call,
// among those that this program may use.
func watchIdle() func() float64 {
	const tick = 10 * time.Millisecond // the unit of /proc/stat
	idle := func() (total time.Duration) {
		stat, _ := os.ReadFile("/proc/stat")
		for line := range strings.Lines(string(stat)) {
			var cpu, other, idle, waiting int
			_, err := fmt.Sscanf(line, "cpu%d %d %d %d %d %d", &cpu, &other, &other, &other, &idle, &waiting)
			if err == nil && !strings.HasPrefix(line, "cpu ") && workload.Processors.IsSet(cpu) {
				total += time.Duration(idle+waiting) * tick
			}
		}
		return total
	}
	before, start := idle(), time.Now()
	return func() float64 {
		rounding := tick * time.Duration(workload.Processors.Count())
		return float64(idle()-before+rounding) / float64(time.Since(start))
	}
}

// watchCPU returns a function that gives the cores which the processes have used since this call.
func watchCPU(pids ...int) func() float64 {
	used := func() (total int64) {
		for _, pid := range pids {
			const schedulerClock = 2 // the encoding is that of clock_getcpuclockid(3)
			var t unix.Timespec
			if unix.ClockGettime(int32(^pid<<3|schedulerClock), &t) == nil {
				total += t.Nano()
			}
		}
		return total
	}
	before, start := used(), time.Now()
	return func() float64 { return float64(used()-before) / float64(time.Since(start)) }
}

func pinProcess(pid, nth int) error {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if pinErr := workload.Pin(id, nth); !errors.Is(pinErr, unix.ESRCH) { // a thread may have just ended
			err = errors.Join(err, pinErr)
		}
	}
	return err
}
