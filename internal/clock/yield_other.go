//go:build !linux

package clock

// YieldThread leaves threads to the system's scheduler: x/sys offers a yielding call only on Linux.
func YieldThread() {}
