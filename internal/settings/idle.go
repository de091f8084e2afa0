package settings

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/idle"
	"github.com/aeron/aeron/internal/units"
)

// Idle mirrors driver.Idle. In a Resolved, Name and Args also describe a Strategy
// of package idle, and Strategy is set only if it is the program's own.
type Idle struct {
	Strategy idle.Strategy
	Name     string
	Args     string
}

// idles returns the Idle fields, with their names.
func (c *Config) idles() iter.Seq2[string, *Idle] {
	return func(yield func(string, *Idle) bool) {
		_ = yield("ConductorIdle", &c.ConductorIdle) && yield("SenderIdle", &c.SenderIdle) && yield("ReceiverIdle", &c.ReceiverIdle) &&
			yield("SharedNetworkIdle", &c.SharedNetworkIdle) && yield("SharedIdle", &c.SharedIdle)
	}
}

// named replaces a Strategy of package idle by its name and arguments. It can
// then be printed, and New gives each goroutine an instance of its own.
func (i Idle) named() Idle {
	switch s := i.Strategy.(type) {
	case nil:
		return i
	case idle.Spin:
		return Idle{Name: "spin"}
	case idle.Yield:
		return Idle{Name: "yield"}
	case idle.Sleep:
		return Idle{Name: "sleep-ns", Args: units.FormatDuration(time.Duration(s))}
	case *idle.Backoff:
		s = cmp.Or(s, idle.NewBackoff())
		return Idle{Name: "backoff", Args: fmt.Sprintf("%d-%d-%s-%s", s.Spins, s.Yields, units.FormatDuration(min(s.MinSleep, s.MaxSleep)), units.FormatDuration(s.MaxSleep))}
	default:
		return Idle{Strategy: s}
	}
}

// sharesStateWith reports whether both hold a pointer to the same strategy with fields.
func (i Idle) sharesStateWith(other Idle) bool {
	t := reflect.TypeOf(i.Strategy)
	return t != nil && t.Kind() == reflect.Pointer && t.Elem().Size() > 0 && i.Strategy == other.Strategy
}

// New returns the strategy for one goroutine, or nil for "park", which the
// driver carries out itself.
func (i Idle) New() (idle.Strategy, error) {
	if i = i.named(); i.Strategy != nil {
		return i.Strategy, nil
	}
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
