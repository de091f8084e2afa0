package cnc

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
)

func TestStorageFollowsTheCounters(t *testing.T) {
	o := create(t, t.TempDir(), upstreamDefaults)
	stored := func() int64 {
		var st unix.Stat_t
		if err := unix.Stat(o.Mapping.Path(), &st); err != nil {
			t.Fatal(err)
		}
		return st.Blocks * 512
	}
	if n := stored(); n > 10<<20 {
		t.Errorf("a new file takes %d bytes", n)
	}
	for range 30000 {
		if _, err := o.Allocator.Allocate(clock.Now{}, counters.Spec{}); err != nil {
			t.Fatal(err)
		}
	}
	if n := stored(); n < 30000*(counters.MetadataLength+counters.ValueLength) {
		t.Errorf("30,000 counters take only %d bytes", n)
	}
}
