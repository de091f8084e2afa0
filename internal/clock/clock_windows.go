package clock

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// On Windows, package time reads the interrupt time, which by default advances every 15.6 ms. Short
// intervals need the performance counter. Neither of its calls can fail since Windows XP.
var (
	kernel32    = windows.NewLazySystemDLL("kernel32.dll")
	readCounter = kernel32.NewProc("QueryPerformanceCounter").Addr()
	frequency   = query(kernel32.NewProc("QueryPerformanceFrequency").Addr())
	start       = query(readCounter)
)

func query(proc uintptr) (value int64) {
	_, _, _ = syscall.SyscallN(proc, uintptr(unsafe.Pointer(&value)))
	return value
}

func (system) Now() Now { return Now{Mono: Tick(), WallMs: time.Now().UnixMilli()} }

// Tick reads only the system's monotonic clock.
func Tick() Mono {
	const second = int64(time.Second)
	counts := query(readCounter) - start
	return origin + Mono(counts/frequency*second+counts%frequency*second/frequency)
}

// Time converts a reading of the system's clock to a time.Time, for use as a deadline.
func (m Mono) Time() time.Time { return time.Now().Add(m.Sub(Tick())) }
