package settings

import (
	"errors"
	"fmt"
	"slices"
)

// Thread holds the settings of one of the driver's goroutines.
type Thread struct {
	Idle Idle

	cpu                 *int
	idleField, cpuField string
}

// Threads returns the goroutines of the threading mode: the conductor's first,
// then the sender's and the receiver's if they are apart. In Invoker mode the
// one thread is the program's, and is not pinned.
func (r *Resolved) Threads() []Thread {
	conductor := Thread{r.ConductorIdle, r.ConductorCPU, "ConductorIdle", "ConductorCPU"}
	switch r.ThreadingMode {
	case Dedicated:
		return []Thread{conductor, {r.SenderIdle, r.SenderCPU, "SenderIdle", "SenderCPU"}, {r.ReceiverIdle, r.ReceiverCPU, "ReceiverIdle", "ReceiverCPU"}}
	case SharedNetwork:
		return []Thread{conductor, {r.SharedNetworkIdle, r.SenderCPU, "SharedNetworkIdle", "SenderCPU"}}
	case Shared:
		return []Thread{{r.SharedIdle, r.ConductorCPU, "SharedIdle", "ConductorCPU"}}
	default:
		return []Thread{{Idle: r.SharedIdle, idleField: "SharedIdle"}}
	}
}

// NotPinned is the processor of a thread that may run on any.
const NotPinned = -1

// Processor returns the number of the processor that t is to be pinned to, or
// NotPinned. The error names the setting.
func (r *Resolved) Processor(t Thread) (int, error) {
	if t.cpu == nil {
		return NotPinned, nil
	}
	if err := r.cpuFault(t); err != nil {
		return NotPinned, fmt.Errorf("%s is %d, but %w", describe(t.cpuField), *t.cpu, err)
	}
	if r.CPUSetAffinity {
		return r.cpuset[*t.cpu], nil
	}
	return *t.cpu, nil
}

// cpuFault says why t, which has an affinity, cannot be pinned.
func (r *Resolved) cpuFault(t Thread) error {
	switch {
	case r.cpusetErr != nil:
		return r.cpusetErr
	case r.CPUSetAffinity && *t.cpu >= len(r.cpuset):
		return fmt.Errorf("%s makes it an index into the cpuset, which is %v", describe("CPUSetAffinity"), r.cpuset)
	case !r.CPUSetAffinity && !slices.Contains(r.cpuset, *t.cpu):
		return fmt.Errorf("this process can use only the processors %v", r.cpuset)
	}
	return nil
}

// findProcessors asks the system for the cpuset, if a thread is to be pinned.
func (r *Resolved) findProcessors() {
	if slices.ContainsFunc(r.Threads(), func(t Thread) bool { return t.cpu != nil }) {
		r.cpuset, r.cpusetErr = readCPUSet()
	}
}

func (r *Resolved) checkThreads() error {
	var errs []error
	for field, i := range r.idles() {
		if _, err := i.New(); err != nil {
			errs = append(errs, fmt.Errorf("%s is %q, but %w", describe(field+".Args"), i.Args, err))
		}
	}
	threads := r.Threads()
	for k, t := range threads {
		_, err := r.Processor(t)
		errs = append(errs, err)
		for _, other := range threads[:k] {
			if t.Idle.sharesStateWith(other.Idle) {
				errs = append(errs, fmt.Errorf("both Config.%s and Config.%s hold the same %T, but each goroutine needs its own", other.idleField, t.idleField, t.Idle.Strategy))
			}
		}
	}
	return errors.Join(errs...)
}
