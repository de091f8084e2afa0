//go:build linux

package main

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/aeron/aeron/internal/testkit/workload"
)

// A choice is one value of a dimension of the matrix.
type choice struct {
	name  string
	apply func(*load)
}

// dimensions returns what the matrix crosses.
func dimensions(mix []int) [][]choice {
	named := func(set func(l *load, name string), names ...string) (choices []choice) {
		for _, name := range names {
			choices = append(choices, choice{name, func(l *load) { set(l, name) }})
		}
		return choices
	}
	over := func(name string, m medium) choice { return choice{name, func(l *load) { l.medium = m }} }
	fan := func(name string, publishers, subscribers int) choice {
		return choice{name, func(l *load) { l.publishers, l.subscribers = publishers, subscribers }}
	}
	sized := func(name string, sizes ...int) choice { return choice{name, func(l *load) { l.sizes = sizes }} }
	return [][]choice{
		{over("ipc", ipc), over("udp", unicast), over("multicast", multicast)},
		named(func(l *load, name string) { l.tuned = name == "tuned" }, "defaults", "tuned"),
		named(func(l *load, name string) { l.concurrent = name == "concurrent" }, "exclusive", "concurrent"),
		named(func(l *load, name string) { l.send = name }, "offer", "offerv", "batch", "claim", "send"),
		named(func(l *load, name string) { l.receive = name }, "poll", "controlled", "image", "bounded", "bounded-controlled",
			"block", "assembler", "controlled-assembler", "consume", "receive", "messages"),
		{fan("1-to-1", 1, 1), fan("2-to-1", 2, 1), fan("8-to-1", 8, 1), fan("1-to-2", 1, 2), fan("1-to-8", 1, 8)},
		{sized("1", 1), sized("13", 13), sized("101", 101), sized("1376", fullFragment), sized("4099", 4099), sized("512k", largest), sized("mixed", mix...)},
	}
}

// A crossing is a choice from each dimension.
type crossing []choice

func (c crossing) name() string {
	names := make([]string, len(c))
	for i, choice := range c {
		names[i] = choice.name
	}
	return "cross/" + strings.Join(names, " ")
}

func (c crossing) cell() cell {
	name, l := c.name(), c.load()
	if l.tuned {
		return versus(name, l, rate.times(1))
	}
	return wide(name, l)
}

func (c crossing) load() (l load) {
	for _, choice := range c {
		choice.apply(&l)
	}
	return l
}

// possible reports whether the calls can carry the load, and the workers can check it.
func (l load) possible() bool {
	reassembles := l.blocking() || l.receive == "consume" || strings.HasSuffix(l.receive, "assembler")
	oneImage := l.receive == "image" || l.receive == "block" || strings.HasPrefix(l.receive, "bounded")
	for _, size := range l.sizes {
		if size > fullFragment && (l.send == "claim" || !reassembles) || size < workload.SequenceLength && l.publishers > 1 {
			return false
		}
	}
	return !oneImage || l.concurrent || l.publishers == 1
}

// crossings returns every possible combination.
func crossings(mix []int) (possible []crossing) {
	all := []crossing{nil}
	for _, dimension := range dimensions(mix) {
		var longer []crossing
		for _, c := range all {
			for _, choice := range dimension {
				longer = append(longer, append(c[:len(c):len(c)], choice))
			}
		}
		all = longer
	}
	for _, c := range all {
		if c.load().possible() {
			possible = append(possible, c)
		}
	}
	return possible
}

// pairs returns each two of the crossing's choices.
func (c crossing) pairs() (pairs [][2]string) {
	for i, a := range c {
		for _, b := range c[:i] {
			pairs = append(pairs, [2]string{a.name, b.name})
		}
	}
	return pairs
}

// cover draws a few crossings that between them have every pair of choices that all have.
func cover(all []crossing, seed uint64) (drawn []crossing) {
	order := rand.New(rand.NewPCG(seed, 1)).Perm(len(all))
	pairs := make([][][2]string, len(all))
	for i, c := range all {
		pairs[i] = c.pairs()
	}
	covered, chosen := map[[2]string]bool{}, make([]bool, len(all))
	for {
		best, most := 0, 0
		for _, i := range order {
			fresh := 0
			for _, pair := range pairs[i] {
				if !covered[pair] {
					fresh++
				}
			}
			if fresh > most {
				best, most = i, fresh
			}
		}
		if most == 0 {
			break
		}
		chosen[best] = true
		for _, pair := range pairs[best] {
			covered[pair] = true
		}
	}
	for i, c := range all {
		if chosen[i] {
			drawn = append(drawn, c)
		}
	}
	return drawn
}

// crossCells returns the whole matrix, or else a cover of it. Drawing that is slow, so it returns nothing if pattern wants none.
func crossCells(seed uint64, whole bool, pattern *regexp.Regexp) (cells []cell) {
	all := crossings(mixedSizes(seed, usualMix))
	if !slices.ContainsFunc(all, func(c crossing) bool { return pattern.MatchString(c.name()) }) {
		return nil
	}
	if !whole {
		all = cover(all, seed)
	}
	for _, c := range all {
		cells = append(cells, c.cell())
	}
	return cells
}
