package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/aeron/aeron/monitor"
)

// historyLength is the number of samples kept of each rate.
const historyLength = 40

// The orders of the streams. Under each, ties stay in order of stream id.
var topOrders = []struct {
	name string
	rank func(*monitor.Stream) float64
}{
	{"trouble", func(s *monitor.Stream) float64 { return -float64(trouble(s)) }},
	{"rate", func(s *monitor.Stream) float64 { return -s.Rate }},
	{"lag", func(s *monitor.Stream) float64 { return -float64(s.Lag()) }},
	{"stream", func(*monitor.Stream) float64 { return 0 }},
}

// How serious a stream's state is, for sorting.
const (
	untroubled = iota
	unconnected
	heldBack
)

func trouble(s *monitor.Stream) int {
	switch p := s.Publisher; {
	case p != nil && p.Reason != "", incoming(s).Reason != "":
		return unconnected
	case p != nil && p.BackPressured, incoming(s).HeldBack:
		return heldBack
	}
	return untroubled
}

// topView is the state of aeron top's screen. It does no I/O.
type topView struct {
	snapshot *monitor.Snapshot
	err      error
	streams  []*monitor.Stream   // in the order shown
	history  map[int64][]float64 // of rates, by the stream's ID
	order    int
	cursor   int
	pinned   bool // the user has picked a stream, so the cursor follows it
}

func (v *topView) update(s *monitor.Snapshot, err error) {
	if err == nil {
		err = s.Driver.Err()
	}
	if v.err = err; err != nil {
		v.snapshot, v.streams, v.history = nil, nil, nil
		return
	}
	if v.snapshot != nil && !v.snapshot.Driver.Started.Equal(s.Driver.Started) {
		v.history = nil
	}
	history := make(map[int64][]float64, len(s.Streams))
	for i := range s.Streams {
		id := s.Streams[i].ID
		rates, seen := v.history[id]
		if seen { // a rate takes two samples
			rates = append(lastOf(rates, historyLength-1), s.Streams[i].Rate)
		}
		history[id] = rates
	}
	v.snapshot, v.history = s, history
	v.sort()
}

func (v *topView) sort() {
	if v.snapshot == nil {
		return
	}
	selected := int64(-1)
	if v.pinned && v.cursor < len(v.streams) {
		selected = v.streams[v.cursor].ID
	}
	v.streams = v.streams[:0]
	for i := range v.snapshot.Streams {
		v.streams = append(v.streams, &v.snapshot.Streams[i])
	}
	rank := topOrders[v.order].rank
	slices.SortStableFunc(v.streams, func(a, b *monitor.Stream) int { return cmp.Compare(rank(a), rank(b)) })
	v.cursor = max(slices.IndexFunc(v.streams, func(s *monitor.Stream) bool { return s.ID == selected }), 0)
}

// press acts on a key, and reports false if it means quit.
func (v *topView) press(key byte) bool {
	const interrupt, endOfInput = 3, 4
	switch key {
	case 'q', 'Q', interrupt, endOfInput:
		return false
	case 's':
		v.order, v.pinned = (v.order+1)%len(topOrders), false
		v.sort()
	case 'j', 'B':
		v.cursor, v.pinned = max(min(v.cursor+1, len(v.streams)-1), 0), true
	case 'k', 'A':
		v.cursor, v.pinned = max(v.cursor-1, 0), true
	}
	return true
}

const (
	styleBold    = "\x1b[1m"
	styleDim     = "\x1b[2m"
	styleReverse = "\x1b[7m"
	styleReset   = "\x1b[0m"
)

var troubleStyles = [...]string{untroubled: "", unconnected: "\x1b[33m", heldBack: "\x1b[31m"}

// render returns exactly height lines of at most width characters.
func (v *topView) render(width, height int) []string {
	width, height = max(width, 1), max(height, 1)
	var lines []string
	add := func(style, text string) { lines = append(lines, style+cut(text, width)+styleReset) }
	if v.err != nil {
		add(styleBold, "waiting for a driver")
		add("", printable(v.err.Error()))
	} else {
		add(styleBold, v.summary())
		add(styleDim, describeDriver(v.snapshot.Driver))
		details := append(v.details(), unmatchedLines(v.snapshot)...)
		details = details[:min(len(details), max(height-len(v.streams)-5, height/3), max(height-6, 0))]
		rows := max(height-5-len(details), 1)
		first := v.cursor / rows * rows
		page := v.streams[first:min(first+rows, len(v.streams))]
		for i, line := range v.table(page, width) {
			switch {
			case i == 0:
				add(styleBold, line)
			case first+i-1 == v.cursor:
				add(styleReverse+troubleStyles[trouble(page[i-1])], line)
			default:
				add(troubleStyles[trouble(page[i-1])], line)
			}
		}
		add("", "")
		for _, line := range details {
			add("", printable(line))
		}
	}
	lines = append(lines, make([]string, height)...)[:height-1]
	add(styleDim, "q quit  ↑↓ select  s order: "+topOrders[v.order].name)
	return lines
}

func (v *topView) summary() string {
	var rate float64
	var counts [len(troubleStyles)]int
	for _, s := range v.streams {
		rate += s.Rate
		counts[trouble(s)]++
	}
	return fmt.Sprintf("%d streams, %s/s, %d held back, %d unconnected, %d clients",
		len(v.streams), byteSize(rate), counts[heldBack], counts[unconnected], len(v.snapshot.Clients))
}

// details describes the selected stream, starting with what a narrow table leaves out.
func (v *topView) details() []string {
	if len(v.streams) == 0 {
		return nil
	}
	s := v.streams[v.cursor]
	return append([]string{
		streamState(s), fmt.Sprintf("%s, session %d, from %s", s.Channel, s.SessionID, publisherName(s)),
	}, streamDetails(s)...)
}

// The columns of the table.
const (
	topStream = iota
	topSession
	topRate
	topHistory
	topLag
	topSubscribers
	topState
	topPublisher
	topChannel
)

// topGrowth is the order in which columns get room, each up to a width.
var topGrowth = []struct{ column, least, most int }{
	{topStream, 6, 11}, {topRate, 11, 11}, {topState, 5, 16}, {topLag, 9, 9}, {topHistory, 8, 8}, {topState, 0, 36},
	{topChannel, 9, 20}, {topPublisher, 9, 22}, {topHistory, 0, 16}, {topSubscribers, 4, 6}, {topChannel, 0, 48},
	{topState, 0, 64}, {topSession, 11, 11}, {topHistory, 0, historyLength}, {topPublisher, 0, 120}, {topChannel, 0, 400},
}

func (v *topView) table(page []*monitor.Stream, width int) []string {
	t := table{columns: []column{
		{"STREAM", true}, {"SESSION", true}, {"RATE", true}, {"HISTORY", false}, {"LAG", true}, {"SUBS", true},
		{"STATE", false}, {"PUBLISHER", false}, {"CHANNEL", false},
	}}
	for _, s := range page {
		t.add(itoa(s.StreamID), itoa(s.SessionID), byteSize(s.Rate)+"/s", "", byteSize(s.Lag()), itoa(len(s.Subscribers)),
			streamState(s), publisherName(s), s.Channel)
	}
	wanted, widths := t.widths(), make([]int, len(t.columns))
	wanted[topHistory] = historyLength
	room := width + len(columnGap)
	for _, step := range topGrowth {
		more := min(max(wanted[step.column], step.least), step.most) - widths[step.column]
		switch {
		case widths[step.column] > 0:
			more = max(min(more, room), 0)
		case step.least == 0 || room < step.least+len(columnGap):
			continue
		default:
			room -= len(columnGap)
			more = min(more, room)
		}
		widths[step.column] += more
		room -= more
	}
	for i, s := range page {
		t.rows[i][topHistory] = sparkline(v.history[s.ID], widths[topHistory])
	}
	return t.lines(widths)
}

// sparkline draws the latest rates, newest on the right, each against the highest of them.
func sparkline(rates []float64, width int) string {
	rates = lastOf(rates, width)
	bars := []rune("·▁▂▃▄▅▆▇█")
	line := []rune(strings.Repeat(" ", width-len(rates)))
	for _, rate := range rates {
		level := 0
		if rate > 0 {
			level = int(math.Ceil(rate / slices.Max(rates) * float64(len(bars)-1)))
		}
		line = append(line, bars[level])
	}
	return string(line)
}

func lastOf(s []float64, n int) []float64 { return s[max(len(s)-n, 0):] }
