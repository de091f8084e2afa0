package main

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/aeron/aeron/monitor"
)

var styles = regexp.MustCompile("\x1b\\[[0-9]+m")

func viewOf(rates ...float64) *topView {
	var v topView
	for _, rate := range rates {
		s := &monitor.Snapshot{Driver: monitor.Driver{State: monitor.Running}}
		for i := range int32(30) {
			s.Streams = append(s.Streams, monitor.Stream{
				StreamKey: monitor.StreamKey{SessionID: -1234567890, StreamID: 100 + i}, ID: int64(i), Rate: rate,
				Channel:   "aeron:udp?endpoint=localhost:40123|alias=\x1b[2J\r",
				Publisher: &monitor.Publisher{Connected: true, BackPressured: i == 20},
				Slowest:   &monitor.Consumer{Kind: monitor.RemoteReceiver, Address: "192.0.2.1:40123"},
			})
		}
		v.update(s, nil)
	}
	return &v
}

func TestTopFitsAnyTerminal(t *testing.T) {
	var waiting topView
	waiting.update(nil, monitor.ErrNoDriver)
	for _, v := range []*topView{viewOf(0, 1, 2), &waiting} {
		for width := 1; width < 260; width += 3 {
			for _, height := range []int{1, 2, 5, 8, 24, 60} {
				v.press('j')
				lines := v.render(width, height)
				if len(lines) != height {
					t.Fatalf("%d lines at %dx%d", len(lines), width, height)
				}
				for _, line := range lines {
					if line = styles.ReplaceAllString(line, ""); utf8.RuneCountInString(line) > width || strings.ContainsAny(line, "\x1b\r\n") {
						t.Fatalf("at %dx%d: %q", width, height, line)
					}
				}
			}
		}
	}
}

func TestTopShowsTroubleFirstAndHistory(t *testing.T) {
	v := viewOf(0, 0, 1, 4, 8)
	if row := v.render(120, 24)[3]; !containsAll(row, "120", "·▁▄█", "held back by receiver 192.0.2.1") {
		t.Errorf("first row: %q", row)
	}
	v.press('j')
	v.update(viewOf(1).snapshot, nil)
	if got := v.streams[v.cursor].StreamID; got != 100 {
		t.Errorf("the selection moved to stream %d", got)
	}
}

func TestNumbers(t *testing.T) {
	got := strings.Join([]string{grouped(-123456), grouped(999), grouped(1000), byteSize(int64(999)), byteSize(1536.0), byteSize(int64(1 << 62))}, "; ")
	if want := "-123,456; 999; 1,000; 999 B; 1.5 KiB; 4.0 EiB"; got != want {
		t.Errorf("got %s", got)
	}
}
