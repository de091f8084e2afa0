package aerontest

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/monitor"
)

// settle is how long closed things may take to go. An image of a UDP stream
// drains for a second, and lingers for up to ten.
var settle = 30 * time.Second

// CheckClosed waits until the driver holds no publication, image, socket or
// counter for any client, and fails the test, naming them, if some stay. Call it
// after the code under test should have closed its handles, and before its client
// is closed, which would close them all. It cannot see a subscription to IPC that
// has no publisher.
func (d *Driver) CheckClosed() {
	d.tb.Helper()
	m := monitor.New(d.Dir())
	awaitNone(d.tb, "still open in the driver", func() (open []string) {
		all, err := m.Counters()
		if err != nil {
			d.tb.Fatal("aerontest:", err)
		}
		for _, c := range all {
			switch c.TypeID {
			case counters.TypeClientHeartbeat, counters.TypeResolverNeighbors, counters.TypeResolverCache, counters.TypeBootstrapNeighbor:
			default:
				if c.OwnerID != counters.NoOwner {
					open = append(open, c.Label)
				}
			}
		}
		return open
	})
}

// CheckLeaks fails the test if it leaves a client or driver running, or a
// goroutine blocked in one of their calls. Call it first, so that it checks after
// all other clean-up. It cannot tell parallel tests apart.
func CheckLeaks(tb testing.TB) {
	tb.Helper()
	before := goroutines()
	tb.Cleanup(func() {
		awaitNone(tb, "goroutines are left", func() (left []string) {
			for id, stack := range goroutines() {
				if _, old := before[id]; !old {
					left = append(left, stack)
				}
			}
			return left
		})
	})
}

// goroutines returns the stacks, by goroutine, of those that are inside the client or the driver.
func goroutines() map[string]string {
	const module = "\ngithub.com/aeron/aeron"
	buf := make([]byte, 1<<20)
	n := runtime.Stack(buf, true)
	for ; n == len(buf); n = runtime.Stack(buf, true) {
		buf = make([]byte, 2*len(buf))
	}
	stacks := map[string]string{}
	for stack := range strings.SplitSeq(string(buf[:n]), "\n\n") {
		if strings.Contains(stack, module+".") || strings.Contains(stack, module+"/internal/") || strings.Contains(stack, module+"/driver/") {
			id, _, _ := strings.Cut(stack, " [")
			stacks[id] = stack
		}
	}
	return stacks
}

func awaitNone(tb testing.TB, what string, list func() []string) {
	tb.Helper()
	deadline := time.Now().Add(settle)
	for left := list(); len(left) > 0; left = list() {
		if time.Now().After(deadline) {
			tb.Errorf("aerontest: %s:\n%s", what, strings.Join(left, "\n"))
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}
