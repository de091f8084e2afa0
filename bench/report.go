//go:build linux

package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/testkit/workload"
)

// A figure is something that a round measures.
type figure string

const (
	rate        figure = "rate"
	p50         figure = "p50"
	p99         figure = "p99"
	p999        figure = "p99.9"
	p9999       figure = "p99.99"
	cpu         figure = "CPU"
	receiverCPU figure = "receiver's CPU"
	space       figure = "shared memory"
	goodput     figure = "goodput"
	tcpGoodput  figure = "TCP's goodput"
	dropped     figure = "dropped"
)

func (f figure) format(v float64) string {
	switch f {
	case rate:
		return workload.FormatRate(v)
	case goodput, tcpGoodput:
		return workload.ThreeDigits(v/1e6) + " Mbit/s"
	case cpu, receiverCPU, dropped:
		return workload.ThreeDigits(100*v) + "%"
	case space:
		return workload.ThreeDigits(v/1e6) + " MB"
	default:
		return workload.FormatTime(time.Duration(v))
	}
}

func (f figure) higherIsBetter() bool { return f == rate || f == goodput || f == tcpGoodput }

func (f figure) better(a, b float64) bool {
	if f.higherIsBetter() {
		return a > b
	}
	return a < b
}

// A goal is a figure to report, and what it should reach.
type goal struct {
	figure       figure
	ratio, limit float64 // at most one is set
}

func (f figure) shown() goal              { return goal{figure: f} }
func (f figure) times(ratio float64) goal { return goal{figure: f, ratio: ratio} }

// reaches asks for the limit or better: at least that of a rate, and at most that of anything else.
func (f figure) reaches(limit float64) goal { return goal{figure: f, limit: limit} }

// judge states the goal, and whether a side's value and its ratio miss it.
func (g goal) judge(value, ratio float64) string {
	text, missed := "", false
	switch {
	case g.limit > 0 && g.figure.higherIsBetter():
		text, missed = "≥ "+g.figure.format(g.limit), value < g.limit
	case g.limit > 0:
		text, missed = "≤ "+g.figure.format(g.limit), value > g.limit
	case g.ratio > 0 && g.figure.higherIsBetter():
		text, missed = fmt.Sprintf("≥ %gx", g.ratio), ratio < g.ratio
	case g.ratio > 0:
		text, missed = fmt.Sprintf("≤ %gx", g.ratio), ratio > g.ratio
	}
	if missed {
		return text + ", **missed**"
	}
	return text
}

// A report is Markdown with a table for each group of cells.
type report struct {
	out   io.Writer
	group string

	// The ratios of the cells that have a goal for their mean, by the name of that mean's row.
	averaged map[string][]float64
	meanGoal float64
}

func (r *report) row(name string, columns ...string) {
	group, name, _ := strings.Cut(name, "/")
	if group != r.group {
		r.group = group
		fmt.Fprintf(r.out, "\n| %s/ | Figure | Measured | Against | Ratio to the best | Spread | By distance | Goal |\n|---|---|---|---|---|---|---|---|\n", group)
	}
	fmt.Fprintf(r.out, "| %s | %s |\n", name, strings.Join(columns, " | "))
}

func (r *report) note(c cell, text string) {
	r.row(c.name, "", strings.Join(strings.Fields(text), " "), "", "", "", "", "")
}

func (r *report) add(o outcome) {
	if o.meanGoal == 0 {
		r.means()
	}
	if !o.apart || !slices.Contains(o.distances, near) && !slices.Contains(o.distances, far) {
		r.addRows(o, "")
		return
	}
	for _, d := range []distance{near, far} {
		if part := o.at(d); part.distances != nil {
			r.addRows(part, ", "+string(d))
		}
	}
}

// means writes the geometric means of the cells that have been added since it last did.
func (r *report) means() {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.averaged))) {
		ratios, product := r.averaged[name], 1.0
		for _, ratio := range ratios {
			product *= ratio
		}
		mean := math.Pow(product, 1/float64(len(ratios)))
		r.row(name, string(rate), fmt.Sprint(len(ratios), " cells"), "", "**"+formatRatio(mean)+"**", "", "", rate.times(r.meanGoal).judge(0, mean))
	}
	r.averaged = nil
}

func (r *report) addRows(o outcome, suffix string) {
	o.name += suffix
	if ratios := o.ratios(rate); o.meanGoal > 0 && ratios != nil {
		if r.averaged == nil {
			r.averaged = map[string][]float64{}
		}
		group, _, _ := strings.Cut(o.name, "/")
		name := group + "/geometric mean" + suffix
		r.averaged[name], r.meanGoal = append(r.averaged[name], median(ratios)), o.meanGoal
	}
	if slices.ContainsFunc(slices.Concat(o.rounds...), func(r result) bool { return r.disturbed }) {
		o.name += " (disturbed by other programs)"
	}
	for _, g := range o.goals {
		var sides []string
		for i, s := range o.sides {
			text := s.label + " " + g.figure.format(median(o.values(i, g.figure)))
			if g.figure != cpu && g == o.goals[0] {
				text += " (" + cpu.format(median(o.values(i, cpu))) + ")"
			}
			sides = append(sides, text)
		}
		value := median(o.values(0, g.figure))
		ratio, spread, verdict := "", "", g.judge(value, g.ratio)
		split := o.byDistance(o.values(0, g.figure), g.figure.format)
		if ratios := o.ratios(g.figure); ratios != nil {
			ratio = "**" + formatRatio(median(ratios)) + "**"
			spread = workload.ThreeDigits(slices.Min(ratios)) + " to " + workload.ThreeDigits(slices.Max(ratios))
			split, verdict = o.byDistance(ratios, formatRatio), g.judge(value, median(ratios))
		} else if g.limit == 0 {
			verdict = ""
		}
		r.row(o.name, string(g.figure), sides[0], strings.Join(sides[1:], ", "), ratio, spread, split, verdict)
	}
}

func formatRatio(v float64) string { return workload.ThreeDigits(v) + "x" }

// byDistance gives the median of the rounds at each distance, and their number.
func (o outcome) byDistance(values []float64, format func(float64) string) string {
	groups := map[distance][]float64{}
	for round, d := range o.distances {
		groups[d] = append(groups[d], values[round])
	}
	var parts []string
	for _, d := range []distance{near, far} {
		if group := groups[d]; group != nil {
			parts = append(parts, fmt.Sprintf("%s %s (%d)", d, format(median(group)), len(group)))
		}
	}
	return strings.Join(parts, ", ")
}

func (o outcome) values(side int, f figure) (values []float64) {
	for _, r := range o.rounds[side] {
		values = append(values, r.figures[f])
	}
	return values
}

// ratios divides the first side by the other one with the best median, round by round. It returns
// nil if there is nothing to divide by.
func (o outcome) ratios(f figure) []float64 {
	var best []float64
	for i := 1; i < len(o.sides); i++ {
		if values := o.values(i, f); best == nil || f.better(median(values), median(best)) {
			best = values
		}
	}
	if slices.Contains(best, 0) {
		return nil
	}
	for round, v := range o.values(0, f)[:len(best)] {
		best[round] = v / best[round]
	}
	return best
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
