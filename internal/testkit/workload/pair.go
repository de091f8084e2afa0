package workload

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/testkit/proc"
)

// The ways in which a worker waits.
const (
	Spin    = "spin"
	Yield   = "yield"
	Backoff = "backoff"
)

// A Worker is a worker process, seen from outside.
type Worker struct{ *proc.Process }

// Call has the worker carry out the command that the arguments format, and returns its answer.
func (w Worker) Call(ctx context.Context, format string, args ...any) ([]int64, error) {
	if err := w.WriteLine(fmt.Sprintf(format, args...)); err != nil {
		return nil, err
	}
	return w.answer(ctx)
}

func (w Worker) answer(ctx context.Context) (values []int64, err error) {
	line, err := w.ReadLine(ctx)
	if err != nil {
		return nil, err
	}
	for field := range strings.FieldsSeq(line) {
		v, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return nil, w.Explain(fmt.Errorf("unexpected output %q", line))
		}
		values = append(values, v)
	}
	return values, nil
}

// A Pair is two workers: A sends, and B receives or echoes.
type Pair struct{ A, B Worker }

// Reverse returns the pair with its parts swapped.
func (p Pair) Reverse() Pair { return Pair{p.B, p.A} }

// A Route is a stream from A to B. Its channels hold no spaces.
type Route struct {
	Stream     int
	Publish    string   // A's channel
	Subscribe  []string // B's channels, one for each subscriber
	Publishers int      // 1 to 8
	Concurrent bool     // the publishers share a log instead of having one each
}

// Open adds the route's publications and subscriptions, and waits until they have met.
func (p Pair) Open(ctx context.Context, r Route) error {
	for _, channel := range r.Subscribe {
		if _, err := p.B.Call(ctx, "subscribe channel=%s stream=%d", channel, r.Stream); err != nil {
			return err
		}
	}
	for range r.Publishers {
		if _, err := p.A.Call(ctx, "publish channel=%s stream=%d exclusive=%t", r.Publish, r.Stream, !r.Concurrent); err != nil {
			return err
		}
	}
	images := r.Publishers
	if r.Concurrent {
		images = 1
	}
	_, _, err := p.together(ctx, "await images=0", fmt.Sprintf("await images=%d", images))
	return err
}

// Close closes every route of the pair.
func (p Pair) Close(ctx context.Context) error {
	_, _, err := p.together(ctx, "close", "close")
	return err
}

// together gives B its command and then A, and waits for both. It returns as soon as either fails.
func (p Pair) together(ctx context.Context, forA, forB string) (a, b []int64, err error) {
	if err := p.B.WriteLine(forB); err != nil {
		return nil, nil, err
	}
	if err := p.A.WriteLine(forA); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs := make(chan error, 2)
	await := func(w Worker, values *[]int64) {
		var err error
		*values, err = w.answer(ctx)
		errs <- err
	}
	go await(p.A, &a)
	go await(p.B, &b)
	if err := <-errs; err != nil {
		cancel()
		<-errs
		return nil, nil, err
	}
	err = <-errs
	return a, b, err
}

// A Flood is one-way traffic, as fast as it will go.
type Flood struct {
	Send, Receive         string // the APIs
	Sizes                 []int
	Senders               int // the route's publishers
	SendIdle, ReceiveIdle string
	ReadWhole             bool // subscribers read every byte, and not only the sequence number
}

// commands returns what A and B are told, for a flood of about d.
func (f Flood) commands(d time.Duration) (send, receive string) {
	const burstBytes, burstMessages = 256 << 10, 1024
	burst := max(1, min(burstMessages, burstBytes/slices.Max(f.Sizes)))
	return fmt.Sprintf("send api=%s sizes=%s burst=%d time=%d idle=%s", f.Send, join(f.Sizes, ","), burst, d, f.SendIdle),
		fmt.Sprintf("receive api=%s senders=%d idle=%s whole=%t", f.Receive, f.Senders, f.ReceiveIdle, f.ReadWhole)
}

// Send has the worker flood its publications for about d, and returns how many messages each took.
func (w Worker) Send(ctx context.Context, f Flood, d time.Duration) ([]int64, error) {
	send, _ := f.commands(d)
	return w.Call(ctx, "%s", send)
}

// Receive has the worker receive a flood, and returns how many messages each of its subscriptions got.
func (w Worker) Receive(ctx context.Context, f Flood) ([]int64, error) {
	_, receive := f.commands(0)
	return w.Call(ctx, "%s", receive)
}

// StartFlood floods the open route until the workers are killed. They take no further commands.
func (p Pair) StartFlood(f Flood) error {
	send, receive := f.commands(24 * time.Hour)
	if err := p.B.WriteLine(receive); err != nil {
		return err
	}
	return p.A.WriteLine(send)
}

// Throughput floods the open route for about d. It returns the messages a second that reached every
// subscriber, timed from the start of sending to the last delivery.
func (p Pair) Throughput(ctx context.Context, f Flood, d time.Duration) (float64, error) {
	send, receive := f.commands(d)
	start := time.Now()
	sent, received, err := p.together(ctx, send, receive)
	elapsed := time.Since(start)
	if err != nil {
		return 0, err
	}
	var total int64
	for _, n := range sent {
		total += n
	}
	if slices.ContainsFunc(received, func(n int64) bool { return n != total }) {
		return 0, fmt.Errorf("%d messages were sent, but the subscribers got %d", total, received)
	}
	return float64(total) / elapsed.Seconds(), nil
}

// A Ping is traffic from A that B sends back.
type Ping struct {
	API                string // poll or receive; A always polls at a fixed rate
	Size               int    // upstream's workers need 8 bytes or more, in one fragment
	Rate               int    // messages a second, or 0 to send each as the last one returns
	Count              int    // the most messages to send back to back
	PingIdle, EchoIdle string
	ReadWhole          bool // A reads every byte of each reply; B copies every byte in any case
	Garbage            int  // bytes that the Go worker allocates for each message that it echoes
}

// Latency times round trips for about d, over a route that is open in each direction.
func (p Pair) Latency(ctx context.Context, ping Ping, d time.Duration) (Samples, error) {
	count, interval, early := ping.Count, time.Duration(0), 0
	if ping.Rate > 0 {
		interval = time.Second / time.Duration(ping.Rate)
		count = max(1, int(d/interval))
		early = count / 20 // further pings, which may be due before B is listening, and do not count
	}
	samples, _, err := p.together(ctx,
		fmt.Sprintf("ping api=%s size=%d count=%d time=%d interval=%d idle=%s whole=%t",
			ping.API, ping.Size, early+count, d, interval, ping.PingIdle, ping.ReadWhole),
		fmt.Sprintf("echo api=%s size=%d garbage=%d idle=%s", ping.API, ping.Size, ping.Garbage, ping.EchoIdle))
	if err != nil {
		return nil, err
	}
	return Sorted(samples[early:]), nil
}

// A Feed is one-way traffic in bursts, between workers on one machine.
type Feed struct {
	Receive        string // poll or consume
	Sizes          []int  // 16 bytes or more, in one fragment
	Bursts, Pauses []int  // messages in each burst, and nanoseconds after it; up to 1,024 of each, and as many of one as of the other
	Idle           string
}

// Messages returns how many messages the feed sends while its pauses add up to d.
func (f Feed) Messages(d time.Duration) (count int) {
	for i := 0; d > 0; i = (i + 1) % len(f.Bursts) {
		count, d = count+f.Bursts[i], d-time.Duration(f.Pauses[i])
	}
	return count
}

// Delays sends count messages over the open route, and returns the time from the start of its burst until each had been read.
func (p Pair) Delays(ctx context.Context, f Feed, count int) (Samples, error) {
	early := count / 10 // further messages, which may be sent before B is listening, and do not count
	_, samples, err := p.together(ctx,
		fmt.Sprintf("feed sizes=%s bursts=%s pauses=%s count=%d idle=%s", join(f.Sizes, ","), join(f.Bursts, ","), join(f.Pauses, ","), early+count, f.Idle),
		fmt.Sprintf("listen api=%s count=%d idle=%s", f.Receive, early+count, f.Idle))
	if err != nil {
		return nil, err
	}
	return Sorted(samples[early:]), nil
}

// Exchange sends count messages over the open route, and fails unless every byte of each arrives.
func (p Pair) Exchange(ctx context.Context, sizes []int, count int) error {
	args := fmt.Sprintf(" sizes=%s count=%d", join(sizes, ","), count)
	_, _, err := p.together(ctx, "write"+args, "check"+args)
	return err
}

// Samples are times in nanoseconds, in rising order.
type Samples []int64

// Sorted sorts times in place.
func Sorted(times []int64) Samples {
	slices.Sort(times)
	return times
}

// Quantile returns the time that the share q (0 to 1) of the samples does not exceed. There must be one.
func (s Samples) Quantile(q float64) time.Duration {
	return time.Duration(s[max(0, int(math.Ceil(q*float64(len(s))))-1)])
}
