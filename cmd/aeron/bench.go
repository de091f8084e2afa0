package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/workload"
	"github.com/aeron/aeron/internal/units"
)

// benchmark is one run of "aeron bench", and its report.
type benchmark struct {
	Channel   string       `json:"channel"`
	Size      int          `json:"size"`
	PerSecond float64      `json:"messages_per_second"`
	Trips     int          `json:"round_trips"`
	Latency   []percentile `json:"round_trip_percentiles"`

	duration time.Duration
	rate     int32
	blocking bool
	spin     bool // spin while waiting for a round trip, which suits IPC: there the driver needs no processor
	progress io.Writer
}

type percentile struct {
	Percent float64       `json:"percent"`
	Time    time.Duration `json:"time_ns"`
}

func newBenchCommand(g *globals) *cobra.Command {
	var b benchmark
	var r reporter
	var size string
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure throughput and latency between two processes",
		Long: `Measure throughput and latency between two processes. Every message carries a sequence number that is checked.

It starts a driver of its own with the default settings, unless --dir names a running one.
A UDP channel must lead to this machine.`,
		GroupID: groupRun,
		Example: `  aeron bench
  aeron bench --size 1k --blocking --rate 10000
  aeron bench --channel 'aeron:udp?endpoint=localhost:40123' --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := b.configure(size); err != nil {
				return usageError{err}
			}
			b.progress = cmd.ErrOrStderr()
			if err := b.run(cmd.Context(), g.dir); err != nil {
				return plainly(cmd.Context(), err)
			}
			return r.write(cmd.OutOrStdout(), &b)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&b.Channel, "channel", "c", "aeron:ipc", "the channel's `URI`")
	flags.StringVar(&size, "size", "32", "the length of a message in `bytes`, such as 100 or 4k")
	flags.DurationVar(&b.duration, "duration", 2*time.Second, "how long each of the two measurements takes")
	flags.Var(newDecimal(&b.rate, 0), "rate", "time round trips at this many `messages` a second instead of back to back")
	flags.BoolVar(&b.blocking, "blocking", false, "use Send and Receive instead of Offer and Poll")
	flags.BoolVar(&r.json, "json", false, "print JSON")
	cmd.AddCommand(&cobra.Command{
		Use: "worker", Short: "One of the two processes", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return workload.Serve(cmd.Context(), aeron.Config{Dir: g.dir}, cmd.InOrStdin(), cmd.OutOrStdout())
		},
	})
	return cmd
}

// plainly shortens a worker's error to the worker's own message, if it gave one.
func plainly(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	if _, why, found := strings.Cut(err.Error(), "aeron bench worker: "); found {
		return errors.New(why)
	}
	return err
}

func (b *benchmark) configure(size string) error {
	const highestRate = 10_000_000
	n, err := units.Range{Kind: units.Size, Min: 1, Max: 16 << 20}.Parse(size)
	switch {
	case err != nil:
		return fmt.Errorf("--size %w", err)
	case b.duration <= 0:
		return fmt.Errorf("--duration must be positive, not %v", b.duration)
	case b.rate < 0 || b.rate > highestRate:
		return fmt.Errorf("--rate must be from 0 to %d, not %d", highestRate, b.rate)
	}
	channel, err := aeron.ParseChannelURI(b.Channel)
	if err != nil {
		return err
	}
	b.Size, b.Channel = int(n), channel.String()
	b.spin = channel.Media() == "ipc" && !b.blocking && runtime.NumCPU() > 1
	return nil
}

func (b *benchmark) run(ctx context.Context, dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	us := peer.Go(self)
	if dir == "" {
		d, err := us.Driver.StartDriver(ctx, nil)
		if err != nil {
			return err
		}
		defer d.Close()
		dir = d.Dir
	}
	client, err := connect(ctx, aeron.Config{Dir: dir})
	if err != nil {
		return err
	}
	defer client.Close()
	// Stream ids that no other program on a shared driver is likely to use.
	stream := math.MaxInt32 - 2*int(client.ID()%(1<<20)) - 1

	var pair workload.Pair
	for _, w := range []*workload.Worker{&pair.A, &pair.B} {
		if w.Process, err = us.Worker.Start(nil, "aeron.dir="+dir); err != nil {
			return err
		}
		defer w.Kill()
	}
	for i, p := range []workload.Pair{pair, pair.Reverse()} {
		if err := b.open(ctx, p, stream+i); err != nil {
			return err
		}
	}
	if err := b.measureThroughput(ctx, pair); err != nil {
		return err
	}
	return b.measureLatency(ctx, pair)
}

func (b *benchmark) open(ctx context.Context, pair workload.Pair, stream int) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := pair.Open(ctx, workload.Route{Stream: stream, Publish: b.Channel, Subscribe: []string{b.Channel}, Publishers: 1})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no connection on %s within %v: the channel must lead to this machine", b.Channel, patience)
	}
	return err
}

func (b *benchmark) measureThroughput(ctx context.Context, pair workload.Pair) error {
	flood := workload.Flood{Send: "offer", Receive: "assembler", Sizes: []int{b.Size}, Senders: 1, SendIdle: workload.Yield, ReceiveIdle: workload.Yield}
	if b.blocking {
		flood.Send, flood.Receive = "send", "receive"
	}
	var rates []float64
	err := b.inSteps("throughput", func(length time.Duration, counts bool) (string, error) {
		perSecond, err := pair.Throughput(ctx, flood, length)
		if counts {
			rates = append(rates, perSecond)
		}
		return workload.FormatRate(perSecond), err
	})
	for _, perSecond := range rates {
		b.PerSecond += perSecond / float64(len(rates))
	}
	return err
}

func (b *benchmark) measureLatency(ctx context.Context, pair workload.Pair) error {
	ping := workload.Ping{API: "poll", Size: b.Size, Rate: int(b.rate), Count: 100_000, PingIdle: workload.Yield, EchoIdle: workload.Yield}
	if b.blocking {
		ping.API = "receive"
	}
	if b.spin {
		ping.PingIdle, ping.EchoIdle = workload.Spin, workload.Spin
		if err := errors.Join(pair.A.Pin(ctx, 0), pair.B.Pin(ctx, 1)); err != nil {
			return err
		}
	}
	var all []int64
	err := b.inSteps("round trip", func(length time.Duration, counts bool) (string, error) {
		samples, err := pair.Latency(ctx, ping, length)
		if err != nil {
			return "", err
		}
		if counts {
			all = append(all, samples...)
		}
		return "median " + workload.FormatTime(samples.Quantile(0.5)), nil
	})
	if err != nil {
		return err
	}
	samples := workload.Sorted(all)
	b.Trips = len(samples)
	for _, percent := range []float64{50, 75, 90, 99, 99.9, 99.99, 100} {
		b.Latency = append(b.Latency, percentile{percent, samples.Quantile(percent / 100)})
	}
	return nil
}

// inSteps spends the duration in equal steps, after one that warms up and does not count.
// A terminal shows the result of each.
func (b *benchmark) inSteps(name string, step func(length time.Duration, counts bool) (string, error)) error {
	const steps = 20
	_, live := terminal(b.progress)
	if live {
		defer fmt.Fprint(b.progress, "\r"+eraseBelow)
	} else {
		fmt.Fprintf(b.progress, "measuring %s for %v\n", name, b.duration)
	}
	for i := range steps + 1 {
		latest, err := step(b.duration/steps, i > 0)
		if err != nil {
			return err
		}
		if live {
			fmt.Fprintf(b.progress, "\r%s [%-*s] %s%s", name, steps, strings.Repeat("=", i), latest, eraseBelow)
		}
	}
	return nil
}

func (b *benchmark) print(w io.Writer) {
	const barWidth = 40
	fmt.Fprintf(w, "%d-byte messages on %s\n\n", b.Size, printable(b.Channel))
	fmt.Fprintf(w, "Throughput: %s, %s MB/s\n\n", workload.FormatRate(b.PerSecond), workload.ThreeDigits(b.PerSecond*float64(b.Size)/1e6))
	fmt.Fprintf(w, "%d round trips by percentile, on a logarithmic scale:\n", b.Trips)
	shortest := float64(max(b.Latency[0].Time, 1))
	scale := func(d time.Duration) float64 { return 1 + math.Log2(max(float64(d)/shortest, 1)) }
	for _, p := range b.Latency {
		bar := math.Ceil(barWidth * scale(p.Time) / scale(b.Latency[len(b.Latency)-1].Time))
		fmt.Fprintf(w, "%7g%%  %8s  %s\n", p.Percent, workload.FormatTime(p.Time), strings.Repeat("█", int(bar)))
	}
}
