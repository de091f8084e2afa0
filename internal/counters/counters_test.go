package counters

import (
	"errors"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/shm"
)

func allocate(t *testing.T, a *Allocator, spec Spec) Counter {
	t.Helper()
	c, err := a.Allocate(clock.Now{}, spec)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestLayout(t *testing.T) {
	a := NewHeap(4, time.Second)
	allocate(t, a, Spec{})
	c := allocate(t, a, Stream{RegistrationID: 5, SessionID: -6, StreamID: 7, Channel: "aeron:ipc"}.SubscriberPosition(8, 9, 64))
	meta, value := a.metadata[512:], a.values[128:]
	const label = "sub-pos: 5 -6 7 aeron:ipc @64"
	got := []any{
		meta.Int32(0), meta.Int32(4), meta.Int64(8), meta.Int64(16), meta.Int32(24), meta.Int32(28), meta.Int32(32),
		string(meta[36:45]), string(meta[132:][:meta.Int32(128)]), value.Int64(0), value.Int64(8), value.Int64(16), value.Int64(24),
	}
	want := []any{
		int32(1), int32(4), int64(math.MaxInt64), int64(5), int32(-6), int32(7), int32(9),
		"aeron:ipc", label, int64(64), int64(5), int64(8), int64(9),
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	a.Free(clock.Now{WallMs: 500}, c)
	if meta.Int32(0) != -1 || meta.Int64(8) != 1500 || slices.Max(meta[16:128]) != 0 || a.Label(1) != label {
		t.Errorf("freed record % x", meta[:160])
	}
}

func TestMatchesAModel(t *testing.T) {
	const capacity, delay = 16, time.Second
	for seed := range uint64(30) {
		rng, a := rand.New(rand.NewPCG(seed, 0)), NewHeap(capacity, delay)
		var clk clock.Fake
		var live []Counter
		var resting []freed
		for step := range int64(500) {
			clk.Advance(time.Duration(rng.IntN(200)) * time.Millisecond)
			clk.StepWall(time.Duration(rng.IntN(7200)-3600) * time.Second)
			if now := clk.Now(); rng.IntN(5) < 2 && len(live) > 0 {
				i := rng.IntN(len(live))
				a.Free(now, live[i])
				a.Free(now, live[i])
				resting = append(resting, freed{live[i].ID(), now.Mono.Add(delay)})
				live = slices.Delete(live, i, i+1)
				continue
			}
			want := int32(len(live) + len(resting))
			if len(resting) > 0 && resting[0].reusableAt <= clk.Now().Mono {
				want, resting = resting[0].id, resting[1:]
			}
			c, err := a.Allocate(clk.Now(), Spec{TypeID: 1001, RegistrationID: step})
			if want == capacity && errors.Is(err, ErrFull) {
				continue
			}
			if err != nil || c.ID() != want || !a.Is(want, 1001, step) || c.Get() != 0 || slices.Max(c.Record()[16:]) != 0 {
				t.Fatalf("seed %d: got counter %d, want a blank %d: %v", seed, c.ID(), want, err)
			}
			c.Set(1)
			copy(c.Record()[16:], strings.Repeat("x", ValueLength))
			live = append(live, c)
		}
		n := 0
		for range a.All() {
			n++
		}
		if n != len(live) {
			t.Fatalf("seed %d: a scan finds %d of %d", seed, n, len(live))
		}
	}
}

func TestStorageStaysAheadOfScans(t *testing.T) {
	stored, room := 0, 2*backingStep
	a := NewAllocator(NewHeap(600, 0).Reader, 0, func(first, count int) error {
		if first != stored || first+count > room {
			return shm.ErrNoSpace
		}
		stored += count
		return nil
	})
	for range room - 1 {
		if c := allocate(t, a, Spec{}); int(c.ID())+1 >= stored {
			t.Fatalf("a scan past counter %d leaves the %d stored records", c.ID(), stored)
		}
	}
	if _, err := a.Allocate(clock.Now{}, Spec{}); !errors.Is(err, shm.ErrNoSpace) {
		t.Fatalf("without room: %v", err)
	}
	if _, err := a.Counter(int32(stored)); err == nil {
		t.Error("a record without storage can be read")
	}
	room = 600
	for range 600 - (2*backingStep - 1) {
		allocate(t, a, Spec{})
	}
	if _, err := a.Allocate(clock.Now{}, Spec{}); !errors.Is(err, ErrFull) {
		t.Fatalf("past the capacity: %v", err)
	}
}

func TestIDsAreSetBeforeACounterIsSeen(t *testing.T) {
	const n = 2000
	a := NewHeap(n, 0)
	var wg sync.WaitGroup
	wg.Go(func() {
		for id := int32(0); id < n; {
			if s, ok := a.Describe(id); ok {
				if s.RegistrationID != 1 || s.OwnerID != 2 || s.ReferenceID != 3 || s.Value != 4 || s.Label != "x" {
					t.Errorf("saw %+v", s)
				}
				id++
			}
		}
	})
	for range n {
		allocate(t, a, Spec{RegistrationID: 1, OwnerID: 2, ReferenceID: 3, Value: 4, Label: "x"})
	}
	wg.Wait()
}

func TestSystem(t *testing.T) {
	a := NewHeap(64, 0)
	system, err := a.AllocateSystem()
	if err != nil {
		t.Fatal(err)
	}
	for id, prefix := range map[int32]string{0: "Bytes sent", 15: "Errors: version=", 24: "Client liveness", 35: "Bytes currently", 45: "Failed offers"} {
		if !strings.HasPrefix(a.Label(id), prefix) || system[id].RegistrationID() != int64(id) || system[id].OwnerID() != -1 {
			t.Errorf("counter %d is %q", id, a.Label(id))
		}
	}
	if v, ok := a.SystemValue(43); !ok || v != 0x010000 {
		t.Errorf("protocol version %#x", v)
	}
	allocate(t, a, Spec{Value: 1})
	if _, ok := a.SystemValue(46); ok {
		t.Error("a client's counter passes for a system counter")
	}
}

func TestLongChannelsAndLabels(t *testing.T) {
	a := NewHeap(8, 0)
	for _, n := range []int{0, 91, 92, 93, 300} {
		s := Stream{1, 2, 3, strings.Repeat("c", n)}
		id := allocate(t, a, s.SubscriberPosition(0, 0, 4096)).ID()
		if got, ok := DecodeStream(a.Key(id), a.Label(id)); !ok || got != s {
			t.Errorf("channel of %d bytes came back as %+v", n, got)
		}
	}
	a.AppendLabel(0, strings.Repeat("x", 1000))
	if len(a.Label(0)) != MaxLabelLength || a.State(1) != Allocated {
		t.Errorf("label of %d bytes", len(a.Label(0)))
	}
}

func TestLocalAddresses(t *testing.T) {
	a := NewHeap(8, 0)
	status := allocate(t, a, ChannelSpec(TypeReceiveChannel, 1, "aeron:udp?endpoint=localhost:0"))
	allocate(t, a, AddressSpec(false, 1, status.ID(), "127.0.0.1:7")).Set(StatusActive)
	allocate(t, a, AddressSpec(false, 1, status.ID(), "127.0.0.1:8")).Set(StatusClosing)
	allocate(t, a, AddressSpec(true, 2, 5, "127.0.0.1:9")).Set(StatusActive)
	if got := a.LocalAddresses(status.ID()); got != nil {
		t.Errorf("before the channel is active: %v", got)
	}
	status.Set(StatusActive)
	if got := a.LocalAddresses(status.ID()); !slices.Equal(got, []string{"127.0.0.1:7"}) {
		t.Errorf("got %v", got)
	}
}

func TestClientInfo(t *testing.T) {
	for _, want := range []ClientInfo{{"orders", "v1.0.0", "abc", 42}, {"a version=b pid=1", "devel", "unknown", 7}} {
		if got := ParseClientInfo(HeartbeatSpec(3, 0).Label + want.LabelSuffix()); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if got := ParseClientInfo("client-heartbeat: id=3 name=java version=1.52.2 commit=f00"); got != (ClientInfo{"java", "1.52.2", "f00", 0}) {
		t.Errorf("upstream's label: %+v", got)
	}
}

func TestReceiverIsNeverTorn(t *testing.T) {
	c := allocate(t, NewHeap(1, 0), Spec{})
	if _, _, ok := c.Receiver(); ok {
		t.Fatal("a new counter has a receiver")
	}
	addrs := []netip.AddrPort{netip.MustParseAddrPort("10.0.0.1:1"), netip.MustParseAddrPort("[2001:db8::2]:2")}
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range 20000 {
			c.SetReceiver(addrs[i%2], int64(i))
		}
	})
	for range 20000 {
		if addr, _, ok := c.Receiver(); ok && !slices.Contains(addrs, addr) {
			t.Errorf("read %v", addr)
		}
	}
	wg.Wait()
	if addr, position, ok := c.Receiver(); !ok || addr != addrs[1] || position != 19999 {
		t.Errorf("finally %v at %d", addr, position)
	}
	c.SetReceiver(netip.AddrPort{}, 0)
	if _, _, ok := c.Receiver(); ok {
		t.Error("the receiver was not cleared")
	}
}

func FuzzGarbled(f *testing.F) {
	a := NewHeap(2, 0)
	_, _ = a.Allocate(clock.Now{}, Stream{1, 2, 3, "aeron:ipc"}.Spec(TypePublisherLimit, 4))
	f.Add([]byte(a.metadata), int32(0))
	f.Add([]byte("\x01\x00\x00\x00\x0e\x00\x00\x00"+strings.Repeat("\xff", 200)), int32(-1))
	f.Fuzz(func(t *testing.T, metadata []byte, id int32) {
		r := NewHeap(2, 0).Reader
		copy(r.metadata, metadata)
		r.LocalAddresses(id)
		r.AppendLabel(id, "more")
		r.SystemValue(SystemID(id))
		r.Find(id, 0)
		for id := range r.All() {
			s, _ := r.Describe(id)
			if len(s.Label) > MaxLabelLength {
				t.Fatalf("label of %d bytes", len(s.Label))
			}
			ParseClientInfo(s.Label)
			DecodeStream(s.Key, s.Label)
		}
		DecodeStream(metadata, "")
		DecodeChannel(metadata)
		DecodeAddress(metadata)
		DecodeClient(metadata)
	})
}
