//go:build linux

// Bench runs the same workloads on this module and on upstream Aeron, in turn, and prints the ratios as
// Markdown. Run it from inside the module:
//
//	go run ./bench -jar aeron-all.jar -c /usr/local -run '^ipc/'
//
// docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/aeron/aeron/internal/testkit/peer"
)

type options struct {
	run, jar, c, baseline, plot string
	list, matrix                bool
	rounds                      int
	length                      time.Duration
	seed                        uint64
	settings                    []string
}

func main() {
	var o options
	flag.StringVar(&o.run, "run", "", "run only the cells whose names match this `regexp`")
	flag.BoolVar(&o.list, "list", false, "list the cells instead of running them")
	flag.BoolVar(&o.matrix, "matrix", false, "let -run choose from every cross/ cell, not from a draw that has each pair of choices")
	flag.StringVar(&o.jar, "jar", os.Getenv(peer.JarVar), "upstream's aeron-all `jar`; none leaves Java out")
	flag.StringVar(&o.c, "c", os.Getenv(peer.CVar), "the `prefix` that upstream C is installed under; none leaves it out")
	flag.StringVar(&o.baseline, "baseline", "", "the `path` of another build of the aeron command, for the baseline/ cells")
	flag.IntVar(&o.rounds, "rounds", 5, "how often each side is measured; IPC floods five times as often, and link/ cells half as often")
	flag.DurationVar(&o.length, "length", 150*time.Millisecond, "the length of a round; idle, tail and link cells take several times as long")
	flag.Uint64Var(&o.seed, "seed", rand.Uint64N(1e6), "the seed of the mixed sizes and of the draw of cross/ cells")
	flag.StringVar(&o.plot, "plot", "", "draw the latency percentiles into this SVG `file`")
	flag.Func("set", "give every driver and client a `property=value`; may be repeated", func(s string) error {
		o.settings = append(o.settings, s)
		return nil
	})
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, out io.Writer) error {
	pattern, err := regexp.Compile(o.run)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	if o.rounds < 1 || o.length <= 0 {
		return errors.New("-rounds and -length must be above zero")
	}
	chosen := slices.DeleteFunc(append(cells(o.seed), crossCells(o.seed, o.matrix, pattern)...), func(c cell) bool { return !pattern.MatchString(c.name) })
	if len(chosen) == 0 {
		return fmt.Errorf("no cell matches %q: see -list", o.run)
	}
	if o.list {
		for _, c := range chosen {
			fmt.Fprintln(out, c.name)
		}
		return nil
	}

	lab, err := newLab(ctx, o, chosen)
	if err != nil {
		return err
	}
	defer lab.close()
	fmt.Fprintln(out, lab.describe())
	report := report{out: out}
	var plotted []outcome
	var failures error
	for _, c := range chosen {
		result, err := lab.measure(ctx, c)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.As(err, new(unavailable)):
			report.note(c, "skipped: "+err.Error())
		case err != nil:
			report.note(c, "failed")
			failures = errors.Join(failures, fmt.Errorf("%s: %w", c.name, err))
		default:
			report.add(result)
			if c.plot {
				plotted = append(plotted, result)
			}
		}
	}
	report.means()
	if o.plot != "" && len(plotted) > 0 {
		failures = errors.Join(failures, os.WriteFile(o.plot, drawPercentiles(plotted), 0o644))
	}
	return failures
}
