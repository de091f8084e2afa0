//go:build !linux

package workload

import "context"

// Pin leaves the worker to the system's scheduler. Only on Linux does it bind it to a processor.
func (Worker) Pin(context.Context, int) error { return nil }
