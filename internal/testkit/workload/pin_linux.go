package workload

import (
	"context"

	"golang.org/x/sys/unix"
)

// Processors holds the processors that this program was started on. It is empty if they are not known.
var Processors = func() (set unix.CPUSet) {
	_ = unix.SchedGetaffinity(0, &set)
	return set
}()

// Pin binds a thread, or the caller's if id is 0, to the nth of the Processors. It does nothing if there are too few.
func Pin(id, nth int) error {
	if nth >= Processors.Count() {
		return nil
	}
	var one unix.CPUSet
	for cpu := 0; one.Count() == 0; cpu++ {
		if Processors.IsSet(cpu) {
			if nth--; nth < 0 {
				one.Set(cpu)
			}
		}
	}
	return unix.SchedSetaffinity(id, &one)
}

// Pin binds the thread that runs the worker's commands to the nth processor. Two spinning workers
// that are not pinned can share one for seconds.
func (w Worker) Pin(ctx context.Context, nth int) error {
	id, err := w.Call(ctx, "thread")
	if err != nil {
		return err
	}
	return Pin(int(id[0]), nth)
}
