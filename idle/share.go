package idle

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// samplePeriod is how often the scheduler is asked whether its processors are all in use.
const samplePeriod = time.Millisecond

// scheduler holds the latest answer.
var scheduler = struct {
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

// shareProcessor yields to other goroutines, but only if all of Go's processors are in use. If one
// is idle, runtime.Gosched would just wake a thread for it, which then competes for the cores.
func shareProcessor() {
	c := &scheduler
	if now := time.Since(c.start); int64(now) >= c.next.Load() && c.TryLock() {
		c.next.Store(int64(now + samplePeriod))
		metrics.Read(c.samples[:])
		c.scarce.Store(c.samples[0].Value.Uint64()+c.samples[1].Value.Uint64() >= c.samples[2].Value.Uint64())
		c.Unlock()
	}
	if c.scarce.Load() {
		runtime.Gosched()
	}
}
