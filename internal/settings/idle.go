package settings

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/idle"
	"github.com/aeron/aeron/internal/units"
)

// Idle chooses what one of the driver's duty cycles does when it has no work.
type Idle struct {
	// Name is "park", the default, which sleeps until there is work; or
	// "backoff", "spin", "yield", "noop", "sleep-ns" or "sleep-ms".
	Name string
	// Args is a duration for the two that sleep, and
	// "spins-yields-shortest-longest", such as "10-20-1us-1ms", for backoff.
	Args string
}

// Strategy returns a new instance of the strategy, or nil for "park", which the
// driver carries out itself.
func (i Idle) Strategy() (idle.Strategy, error) {
	switch i.Name {
	case "", "park":
		return nil, nil
	case "spin", "noop":
		return idle.Spin{}, nil
	case "yield":
		return idle.Yield{}, nil
	case "sleep-ns":
		return i.sleep(time.Microsecond)
	case "sleep-ms":
		return i.sleep(time.Millisecond)
	case "backoff":
		return i.backoff()
	}
	return nil, fmt.Errorf("unknown idle strategy %q", i.Name)
}

func (i Idle) sleep(period time.Duration) (idle.Strategy, error) {
	if i.Args == "" {
		return idle.Sleep(period), nil
	}
	period, err := units.ParseDuration(i.Args)
	if err != nil {
		return nil, fmt.Errorf("%s %w", i.Name, err)
	}
	return idle.Sleep(period), nil
}

func (i Idle) backoff() (idle.Strategy, error) {
	b := idle.NewBackoff()
	if i.Args == "" {
		return b, nil
	}
	if args := strings.Split(i.Args, "-"); len(args) == 4 {
		var errs [4]error
		b.Spins, errs[0] = strconv.Atoi(args[0])
		b.Yields, errs[1] = strconv.Atoi(args[1])
		b.MinSleep, errs[2] = units.ParseDuration(args[2])
		b.MaxSleep, errs[3] = units.ParseDuration(args[3])
		if errors.Join(errs[:]...) == nil && b.MinSleep <= b.MaxSleep {
			return b, nil
		}
	}
	return nil, errors.New("backoff takes spins-yields-shortest-longest, such as 10-20-1us-1ms")
}
