//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/workload"
)

// The implementations.
const (
	ours      = "Go"
	theirC    = "C"
	theirJava = "Java"
	baseline  = "baseline"
	services  = "services" // the worker of the services/ cells
)

// A lab holds the programs that cells run.
type lab struct {
	options

	dir             string
	aeron           string // the path of our command
	implementations map[string]peer.Implementation
}

// newLab builds the implementations that the cells need, all at once.
func newLab(ctx context.Context, o options, cells []cell) (_ *lab, err error) {
	l := &lab{options: o, implementations: map[string]peer.Implementation{}}
	if l.dir, err = os.MkdirTemp("", "aeron-bench-"); err != nil {
		return nil, err
	}
	needed := map[string]bool{ours: true}
	for _, c := range cells {
		for _, s := range c.sides {
			for _, name := range s.needs {
				needed[name] = true
			}
		}
	}
	var builds sync.WaitGroup
	var mu sync.Mutex
	for name, given := range map[string]bool{ours: true, services: true, baseline: o.baseline != "", theirC: o.c != "", theirJava: o.jar != ""} {
		if given && needed[name] {
			builds.Go(func() {
				built, failure := l.build(ctx, name)
				mu.Lock()
				defer mu.Unlock()
				l.implementations[name], err = built, errors.Join(err, failure)
			})
		}
	}
	if builds.Wait(); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *lab) build(ctx context.Context, name string) (_ peer.Implementation, err error) {
	switch name {
	case baseline:
		return peer.Go(l.baseline), nil
	case services:
		return buildServices(ctx, l.dir)
	case theirC:
		return peer.BuildC(ctx, l.dir, l.c)
	case theirJava:
		return l.java().Build(ctx, l.dir)
	default:
		l.aeron, err = peer.BuildCommand(ctx, l.dir, "aeron")
		return peer.Go(l.aeron), err
	}
}

func (l *lab) java() peer.Java {
	return peer.Java{ClassPath: l.jar, Options: []string{"-XX:+UseParallelGC", "-Dagrona.disable.bounds.checks=true"}}
}

func (l *lab) close() { os.RemoveAll(l.dir) }

func (l *lab) describe() string {
	text := fmt.Sprintf("%d rounds of %v on %d cores", l.rounds, l.length, runtime.NumCPU())
	info, _ := os.ReadFile("/proc/cpuinfo")
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); model != nil {
		text += " (" + string(model[1]) + ")"
	}
	text += fmt.Sprintf(", with %s and seed %d.", runtime.Version(), l.seed)
	if l.jar != "" {
		text += " Java is " + filepath.Base(l.jar) + "."
	}
	if len(l.settings) > 0 {
		text += fmt.Sprintf(" Extra settings: %s.", l.settings)
	}
	return text + " Percentages in brackets are the CPU time of all of a side's processes, where 100% is one core."
}

// A cell compares its first side with the best of the others.
type cell struct {
	name     string
	sides    []side
	goals    []goal  // one row of the report each
	stretch  int     // how many times longer than usual a round is
	unsteady bool    // it takes more rounds, and shorter ones
	steady   bool    // a link sets its figures, and not the processors: it takes fewer rounds, and repeats none
	apart    bool    // each distance has rows of its own, and must meet the goals
	meanGoal float64 // for the geometric mean of the ratios of all cells that have one
	plot     bool
}

// unsteadyRounds is how many times the usual rounds an IPC flood gets. Its rate can differ
// fourfold from one round to the next, with where the scheduler puts its threads.
const unsteadyRounds = 5

// A side is one way of doing a cell's work.
type side struct {
	label string
	needs []string // implementations; the side is left out without them
	open  func(context.Context, *rig) (trial, error)
}

// A trial is a side that is ready to be measured.
type trial struct {
	prepare func(context.Context) error // before each round and not timed; may be nil
	tidy    func(context.Context) error // likewise, after it
	round   func(context.Context, time.Duration) (result, error)
	lap     float64 // the messages that it takes to touch every page of the logs
}

// A result is one round of one side.
type result struct {
	figures   map[figure]float64
	samples   workload.Samples
	disturbed bool // other programs took processor time
}

func rateResult(perSecond float64) result {
	return result{figures: map[figure]float64{rate: perSecond}}
}

func latencyResult(samples workload.Samples) result {
	r := result{figures: map[figure]float64{}, samples: samples}
	for f, q := range map[figure]float64{p50: 0.5, p99: 0.99, p999: 0.999, p9999: 0.9999} {
		r.figures[f] = float64(samples.Quantile(q))
	}
	return r
}

// An outcome holds every round of every side of a cell.
type outcome struct {
	cell

	rounds    [][]result // by side
	distances []distance // by round
}

// at returns the rounds that were taken at one distance.
func (o outcome) at(d distance) outcome {
	part := outcome{cell: o.cell, rounds: make([][]result, len(o.rounds))}
	for round, during := range o.distances {
		if during == d {
			part.distances = append(part.distances, d)
			for i := range o.rounds {
				part.rounds[i] = append(part.rounds[i], o.rounds[i][round])
			}
		}
	}
	return part
}

// unavailable is the reason why a cell cannot run here.
type unavailable struct{ error }

// measure starts every side, warms it up, and then lets them take turns. A side that waits for its
// turn is stopped, so that it takes no processor time from the others.
func (l *lab) measure(ctx context.Context, c cell) (outcome, error) {
	if missing := l.missing(c.sides[0]); missing != "" {
		return outcome{}, unavailable{fmt.Errorf("needs %s", missing)}
	}
	c.sides = slices.DeleteFunc(slices.Clone(c.sides), func(s side) bool { return l.missing(s) != "" })
	rigs := make([]*rig, len(c.sides))
	for i, s := range c.sides {
		rigs[i] = &rig{lab: l, settle: settleTime}
		defer rigs[i].close()
		if err := rigs[i].start(ctx, s); err != nil {
			return outcome{}, fmt.Errorf("%s: %w", s.label, err)
		}
	}
	o := outcome{cell: c, rounds: make([][]result, len(rigs))}
	rounds, length := l.rounds, l.length*time.Duration(max(c.stretch, 1))
	if c.unsteady {
		rounds, length = unsteadyRounds*rounds, length/2
	}
	spare := rounds
	if c.steady {
		rounds, spare = max(1, rounds/2), 0
	}
	for len(o.distances) < rounds {
		results, d, err := c.round(ctx, rigs, len(o.distances), length)
		if err != nil {
			return outcome{}, err
		}
		if d == moved && spare > 0 {
			spare--
			continue
		}
		o.distances = append(o.distances, d)
		for i, r := range results {
			o.rounds[i] = append(o.rounds[i], r)
		}
	}
	return o, nil
}

// round gives each side a turn, starting with another side each time.
func (c cell) round(ctx context.Context, rigs []*rig, number int, length time.Duration) ([]result, distance, error) {
	results := make([]result, len(rigs))
	during, err := measureDistance()
	for turn := 0; turn < len(rigs) && err == nil; turn++ {
		i := (number + turn) % len(rigs)
		take := rigs[i].quietTurn
		if c.steady {
			take = rigs[i].turn
		}
		if results[i], err = take(ctx, length); err != nil {
			return nil, moved, fmt.Errorf("%s: %w", c.sides[i].label, err)
		}
		var after distance
		if after, err = measureDistance(); after != during {
			during = moved
		}
	}
	return results, during, err
}

func (l *lab) missing(s side) string {
	for _, name := range s.needs {
		if _, ok := l.implementations[name]; !ok && name == baseline {
			return "-baseline"
		} else if !ok {
			return "upstream " + name
		}
	}
	return ""
}
