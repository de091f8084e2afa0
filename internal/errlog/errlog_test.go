package errlog

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aeron/aeron/internal/shm"
)

func TestRepeatsShareARecordEvenWhenFull(t *testing.T) {
	section := shm.Heap(64)
	w := NewWriter(section)
	got := []bool{w.Record(1, "one"), w.Record(2, "two"), w.Record(3, "three"), w.Record(4, "one")}
	entries, err := Read(section)
	if !slices.Equal(got, []bool{true, true, false, true}) || err != nil || !slices.Equal(entries, []Entry{{2, 1, 4, "one"}, {1, 2, 2, "two"}}) {
		t.Errorf("recorded %v, read %v, %v", got, entries, err)
	}
	if section.Int32(0) != 27 || section.Int32(4) != 2 || section.Int64(8) != 4 || section.Int64(16) != 1 {
		t.Errorf("record % x", section[:32])
	}
}

func TestHugeTextLeavesRoom(t *testing.T) {
	w := NewWriter(shm.Heap(16 << 10))
	if !w.Record(1, strings.Repeat("x", 1<<20)) || !w.Record(1, "next") {
		t.Error("the log is full")
	}
}

func TestConcurrentWritersAndAReader(t *testing.T) {
	section := shm.Heap(4096)
	w := NewWriter(section)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 1000 {
				w.Record(int64(i+1), fmt.Sprint("error ", i%10))
				if _, err := Read(section); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	entries, _ := Read(section)
	if len(entries) != 10 || slices.ContainsFunc(entries, func(e Entry) bool { return e.Count != 400 }) {
		t.Errorf("read %v", entries)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("\x1b\x00\x00\x00" + strings.Repeat("\x01", 28)))
	f.Add([]byte(strings.Repeat("\xff", 32)))
	f.Fuzz(func(t *testing.T, data []byte) {
		section := shm.Heap(len(data) + 1)
		copy(section, data)
		if entries, _ := Read(section); len(entries)*headerLength > len(section) {
			t.Fatalf("%d entries in %d bytes", len(entries), len(section))
		}
	})
}
