package lossreport

import (
	"slices"
	"strings"
	"testing"

	"github.com/aeron/aeron/internal/shm"
)

func TestOneEntryPerImageUntilFull(t *testing.T) {
	report := shm.Heap(192)
	w := NewWriter(report)
	// The padding after this channel takes the entry past 64 bytes.
	a, b := Stream{1, 2, "aeron:udp?a=1", "x:1"}, Stream{3, 4, "c", "s"}
	unused, first, second, third := w.Recorder(b), w.Recorder(a), w.Recorder(b), w.Recorder(a)
	first.Record(10, 100)
	second.Record(20, 200)
	third.Record(30, 300)
	if n := testing.AllocsPerRun(1, func() { first.Record(40, 50) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
	entries, err := Read(report)
	if err != nil || unused.entry != nil || !slices.Equal(entries, []Entry{{a, 3, 200, 10, 40}, {b, 1, 200, 20, 20}}) {
		t.Errorf("read %v, %v", entries, err)
	}
	if report.Int32(40) != 13 || report.Int32(60) != 3 || report.Int64(128) != 1 {
		t.Errorf("report % x", report)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("\x01" + strings.Repeat("\x00", 63)))
	f.Add([]byte(strings.Repeat("\x7f", 64)))
	f.Fuzz(func(t *testing.T, data []byte) {
		report := shm.Heap(len(data) + 1)
		copy(report, data)
		if entries, _ := Read(report); len(entries) > len(report)/alignment+1 {
			t.Fatalf("%d entries in %d bytes", len(entries), len(report))
		}
	})
}
