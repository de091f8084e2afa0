package idle

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// censusPeriod is how long an answer to whether processors are scarce is trusted.
const censusPeriod = time.Millisecond

var census = struct {
	start  time.Time
	next   atomic.Int64 // since start
	scarce atomic.Bool

	sync.Mutex
	samples [3]metrics.Sample
}{start: time.Now(), samples: [...]metrics.Sample{
	{Name: "/sched/goroutines/running:goroutines"},
	{Name: "/sched/goroutines/runnable:goroutines"},
	{Name: "/sched/gomaxprocs:threads"},
}}

// shareProcessor lets other goroutines run, if they could be short of a processor. While one is
// idle, runtime.Gosched only wakes a thread for it, which then competes for the cores.
func shareProcessor() {
	c := &census
	if now := time.Since(c.start); int64(now) >= c.next.Load() && c.TryLock() {
		c.next.Store(int64(now + censusPeriod))
		metrics.Read(c.samples[:])
		c.scarce.Store(c.samples[0].Value.Uint64()+c.samples[1].Value.Uint64() >= c.samples[2].Value.Uint64())
		c.Unlock()
	}
	if c.scarce.Load() {
		runtime.Gosched()
	}
}
