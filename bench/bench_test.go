//go:build linux

package main

import (
	"encoding/xml"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/workload"
)

func rounds(f figure, values ...float64) (results []result) {
	for _, v := range values {
		results = append(results, result{figures: map[figure]float64{f: v, cpu: 1}, samples: workload.Samples{int64(v)}})
	}
	return results
}

func TestReportComparesWithTheBestPeerRoundByRound(t *testing.T) {
	sides := []side{{label: "Go"}, {label: "C"}, {label: "Java"}}
	for _, c := range []struct {
		goal goal
		want string
	}{
		{rate.times(2), "| x | rate | Go 60/s (100%) | C 10/s (100%), Java 30/s (100%) | **2x** | 1 to 4.5 | near 2.75x (2), far 2x (1) | ≥ 2x |"},
		{rate.times(2.5), "| ≥ 2.5x, **missed** |"},
		{p50.times(1), "| **6x** | 0.4 to 10 | near 5.2x (2), far 6x (1) | ≤ 1x, **missed** |"},
		{p50.reaches(60), "| ≤ 60 ns |"},
		{p50.reaches(59), "| ≤ 59 ns, **missed** |"},
	} {
		var text strings.Builder
		f := c.goal.figure
		(&report{out: &text}).add(outcome{
			cell{name: "group/x", sides: sides, goals: []goal{c.goal}},
			[][]result{rounds(f, 40, 60, 90), rounds(f, 100, 10, 9), rounds(f, 40, 30, 20)},
			[]distance{near, far, near},
		})
		if !strings.HasSuffix(text.String(), c.want+"\n") {
			t.Errorf("got %s\nwant a row ending %s", text.String(), c.want)
		}
	}
}

func TestReportJudgesNearAndFarApart(t *testing.T) {
	var text strings.Builder
	r := report{out: &text}
	for _, ours := range [][]result{rounds(rate, 40, 10, 1), rounds(rate, 160, 10, 1)} {
		r.add(outcome{
			cell{name: "group/x", sides: []side{{label: "Go"}, {label: "C"}, {label: "Java"}}, goals: []goal{rate.times(1.2)}, apart: true, meanGoal: 2},
			[][]result{ours, rounds(rate, 20, 5, 99), rounds(rate, 10, 20, 99)},
			[]distance{near, far, moved},
		})
	}
	r.means()
	for _, want := range []string{
		"| x, near | rate | Go 40/s (100%) | C 20/s (100%), Java 10/s (100%) | **2x** | 2 to 2 | near 2x (1) | ≥ 1.2x |",
		"| x, far | rate | Go 10/s (100%) | C 5/s (100%), Java 20/s (100%) | **0.5x** | 0.5 to 0.5 | far 0.5x (1) | ≥ 1.2x, **missed** |",
		"| geometric mean, near | rate | 2 cells |  | **4x** |  |  | ≥ 2x |",
		"| geometric mean, far | rate | 2 cells |  | **0.5x** |  |  | ≥ 2x, **missed** |",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in\n%s", want, text.String())
		}
	}
}

func TestPlotIsWellFormedWithACurveForEachSide(t *testing.T) {
	svg := drawPercentiles([]outcome{{
		cell:   cell{name: "a<b", sides: []side{{label: "&"}, {label: "C"}}},
		rounds: [][]result{rounds(p50, 0, 100), rounds(p50, 1e6)},
	}})
	var picture struct {
		Curves []struct {
			Points string `xml:"points,attr"`
		} `xml:"g>polyline"`
	}
	if err := xml.Unmarshal(svg, &picture); err != nil || len(picture.Curves) != 2 {
		t.Fatalf("%v in %s", err, svg)
	}
	if points := picture.Curves[0].Points; strings.Trim(points, "0123456789, ") != "" {
		t.Errorf("points %q", points)
	}
}

func TestCellsAreNamedOnce(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range append(cells(1), crossCells(1, true, regexp.MustCompile(""))...) {
		if seen[c.name] || len(c.goals) == 0 || len(c.sides) < 2 {
			t.Errorf("%s is repeated, or compares nothing", c.name)
		}
		seen[c.name] = true
	}
}

func TestDrawHasEveryPairOfChoices(t *testing.T) {
	pairs := func(crossings []crossing) map[[2]string]bool {
		set := map[[2]string]bool{}
		for _, c := range crossings {
			for _, pair := range c.pairs() {
				set[pair] = true
			}
		}
		return set
	}
	all := crossings(mixedSizes(1, usualMix))
	if drawn := cover(all, 1); !maps.Equal(pairs(drawn), pairs(all)) || len(drawn) > 90 || !pairs(drawn)[[2]string{"mixed", "8-to-1"}] {
		t.Errorf("%d of %d cells have %d of %d pairs", len(drawn), len(all), len(pairs(drawn)), len(pairs(all)))
	}
}

func TestRunWithoutUpstream(t *testing.T) {
	var text strings.Builder
	err := run(t.Context(), options{
		run:    "^udp/mixed-1300|^wait/add|^scale/(unix-socket|go-channel)-32|^api/pub-and-sub|^mixed/udp-go-to-c",
		rounds: 2, length: 5 * time.Millisecond,
	}, &text)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"| rate | Go ", "| p50 | Go ", "| unix-socket ", "| go-channel ", "| library ", "skipped: needs upstream C",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in\n%s", want, text.String())
		}
	}
}

func TestMixedSizesSpanTheirRange(t *testing.T) {
	sizes := mixedSizes(1, 200)
	if slices.Min(sizes) != 16 || slices.Max(sizes) != 200 || slices.Equal(sizes, mixedSizes(2, 200)) {
		t.Errorf("sizes run from %d to %d, or do not follow the seed", slices.Min(sizes), slices.Max(sizes))
	}
}

func TestEmulatorDelaysAndLimitsTCP(t *testing.T) {
	r := &rig{}
	defer r.close()
	var ends [2]*netns.Namespace
	for i := range ends {
		if err := r.isolate(); err != nil {
			t.Skip(err)
		}
		ends[i] = r.network
	}
	link := path(8*mbit, 20, 8<<10)
	e, err := emulate(ends[0], ends[1], link, 1)
	if err != nil {
		t.Skip(err)
	}
	defer func() { _ = e.close() }()
	start := time.Now()
	n, err := startNeighbour(t.Context(), ends[0], ends[1], "reno")
	if err != nil {
		t.Fatal(err)
	}
	defer n.stop()
	if took := time.Since(start); took < 2*link.Delay {
		t.Errorf("connecting took %v, which is less than the round trip", took)
	}
	const bytes = 200_000
	for n.received.Load() < bytes && time.Since(start) < patience {
		time.Sleep(time.Millisecond)
	}
	if took, counts := time.Since(start), e.takeCounts(); took < bytes*time.Microsecond || counts.Bytes < bytes {
		t.Errorf("%d bytes took %v, and the link counted %+v", n.received.Load(), took, counts)
	}
}
