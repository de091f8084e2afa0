package settings

import (
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/idle"
)

func resolve(t *testing.T, cfg Config) *Resolved {
	t.Helper()
	r, err := Resolve(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestDefaults(t *testing.T) {
	r := resolve(t, Config{})
	if r.TermLength != 4<<20 || r.IPCTermLength != 4<<20 || r.Sparse || r.MulticastFlowControl != "min" ||
		r.ThreadingMode != SharedNetwork || r.SenderIdle.Name != "park" || r.Terminate != nil ||
		r.Logger == nil || *r.FlowControlGroupTag != -1 || r.ReceiverGroupTag != nil || r.PublicationWindow != 0 ||
		r.UntetheredLingerTimeout != 5*time.Second || r.Untethered || r.SkipStorageChecks {
		t.Errorf("our defaults: %+v", r)
	}
	if r.SocketRcvBuf < 64<<10 || r.ReceiverWindow != r.SocketRcvBuf || r.SystemSndBuf == 0 {
		t.Errorf("buffer %d, window %d, system %d", r.SocketRcvBuf, r.ReceiverWindow, r.SystemSndBuf)
	}
}

func TestUpstreamDefaults(t *testing.T) {
	r := resolve(t, Upstream())
	if r.TermLength != 16<<20 || r.IPCTermLength != 64<<20 || !r.Sparse || r.MulticastFlowControl != "max" ||
		r.ThreadingMode != Dedicated || r.SocketRcvBuf != 128<<10 || r.SocketSndBuf != 0 || r.ReceiverWindow != 128<<10 {
		t.Errorf("upstream's defaults: %+v", r)
	}
}

func TestZeroAndDerivedValues(t *testing.T) {
	r := resolve(t, Config{PublicationLinger: Zero, NAKUnicastDelay: Zero, ClientLivenessTimeout: 400 * time.Millisecond, SenderCPU: new(-1)})
	if r.PublicationLinger != 0 || r.NAKUnicastDelay != time.Microsecond || r.TimerInterval != 100*time.Millisecond || r.SenderCPU != nil {
		t.Errorf("%+v", r)
	}
	if r = resolve(t, Config{ClientLivenessTimeout: time.Minute}); r.UnblockTimeout != 90*time.Second {
		t.Errorf("unblock timeout %v", r.UnblockTimeout)
	}
	loss := &RandomLoss{Rate: 0.25, Seed: -7, TypeMask: 0x4c}
	if r = resolve(t, Config{RandomLoss: loss}); r.RandomLoss != nil {
		t.Error("an injector is on without being listed")
	}
	if r = resolve(t, Config{RandomLoss: loss, Interceptors: []string{"loss"}}); *r.RandomLoss != *loss {
		t.Errorf("loss = %+v", r.RandomLoss)
	}
}

func TestRefusals(t *testing.T) {
	for want, cfg := range map[string]Config{
		"aeron.term.buffer.length (Config.TermLength) is \"100k\", but takes a size from 64k to 1g that is a power of two": {TermLength: 100 << 10},
		"multiple of 32":                      {MTU: 1400},
		"Config.ImageLivenessTimeout":         {ImageLivenessTimeout: -time.Second},
		"DEDICATED, SHARED_NETWORK":           {ThreadingMode: "many"},
		"must be longer than aeron.timer":     {TimerInterval: time.Minute},
		"must not exceed aeron.socket.so_rcv": {SocketRcvBuf: 64 << 10, ReceiverWindow: 128 << 10},
		"spins-yields":                        {SenderIdle: Idle{Name: "backoff", Args: "1-2"}},
		"gossip needs":                        {ResolverInterface: "127.0.0.1:8050"},
		"interceptor fixed-loss needs":        {Interceptors: []string{"fixed-loss"}},
		"low then high":                       {SenderPorts: PortRange{9, 8}},
		"Config.ReservedSessionIDLow":         {ReservedSessionIDLow: new(int32(2000))},
	} {
		if _, err := Resolve(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// counting is a program's own strategy, with state.
type counting struct{ calls int }

func (c *counting) Idle(int) { c.calls++ }

func TestIdleStrategies(t *testing.T) {
	backoff, own := &idle.Backoff{Spins: 1, Yields: 2, MinSleep: 3, MaxSleep: time.Millisecond}, &counting{}
	r := resolve(t, Config{ThreadingMode: Dedicated, ConductorIdle: Idle{Strategy: own}, SenderIdle: Idle{Strategy: backoff}, ReceiverIdle: Idle{Strategy: backoff}})
	var got []idle.Strategy
	for _, thread := range r.Threads() {
		s, _ := thread.Idle.New()
		got = append(got, s)
	}
	if got[0] != own || got[1] == got[2] || got[1] == backoff || !reflect.DeepEqual(got[1], backoff) || r.SenderIdle.Args != "1-2-3ns-1ms" {
		t.Errorf("strategies %v, printed as %+v", got, r.SenderIdle)
	}
	for _, want := range []idle.Strategy{idle.Spin{}, idle.Yield{}, idle.Sleep(0), idle.Sleep(time.Second)} {
		if s, err := resolve(t, Config{SharedIdle: Idle{Strategy: want, Name: "backoff"}}).SharedIdle.New(); s != want || err != nil {
			t.Errorf("%#v became %#v, %v", want, s, err)
		}
	}
	_, err := Resolve(Config{ConductorIdle: Idle{Strategy: own}, SharedNetworkIdle: Idle{Strategy: own}})
	if err == nil || !strings.Contains(err.Error(), "Config.ConductorIdle and Config.SharedNetworkIdle hold the same") {
		t.Errorf("one strategy for two goroutines: %v", err)
	}
}

func TestAffinities(t *testing.T) {
	if _, err := Resolve(Config{SenderCPU: new(maxProcessors - 1)}); err == nil || !strings.Contains(err.Error(), "aeron.sender.cpu.affinity (Config.SenderCPU) is 1023") {
		t.Errorf("a processor that does not exist: %v", err)
	}
	resolve(t, Config{ReceiverCPU: new(maxProcessors - 1)}) // SharedNetwork has no use for it
	if runtime.GOOS != "linux" {
		return
	}
	r := resolve(t, Config{CPUSetAffinity: true, ConductorCPU: new(0)})
	if len(r.cpuset) < runtime.NumCPU() {
		t.Errorf("the cpuset is %v, on %d processors", r.cpuset, runtime.NumCPU())
	}
	r.cpuset, r.ConductorCPU, r.SenderCPU = []int{4, 6}, new(1), new(2)
	if cpu, err := r.Processor(r.Threads()[0]); cpu != 6 || err != nil {
		t.Errorf("index 1 is processor %d, %v", cpu, err)
	}
	if _, err := r.Processor(r.Threads()[1]); err == nil || !strings.Contains(err.Error(), "index into the cpuset") {
		t.Errorf("index 2: %v", err)
	}
}

func TestTableIsConsistent(t *testing.T) {
	covered := map[string]bool{"Logger": true, "LookupHost": true, "TLS": true}
	names := map[string]bool{}
	unique := func(name string) {
		if names[name] {
			t.Errorf("%s appears twice", name)
		}
		names[name] = true
	}
	for _, s := range All() {
		covered[strings.Split(s.Field, ".")[0]] = true
		unique(s.Flag())
		for _, name := range append([]string{s.Name}, s.Aliases...) {
			unique(Variable(name))
		}
		for _, text := range []string{s.Default, s.Upstream} {
			var cfg Config
			if err := s.Set(&cfg, text); err != nil || text != "" && s.Get(&cfg) != text {
				t.Errorf("%s: %q reads back as %q, %v", s.Name, text, s.Get(&cfg), err)
			}
		}
	}
	for _, group := range Ignored() {
		for _, name := range group.Names {
			unique(Variable(name))
		}
	}
	for field := range reflect.TypeFor[Config]().Fields() {
		if !covered[field.Name] {
			t.Errorf("Config.%s has no row in the table", field.Name)
		}
	}
}

// Whatever a setting accepts, it writes in a form that means the same.
func FuzzSet(f *testing.F) {
	for _, seed := range []string{"64KiB", "1.5s", "0", "-1", "TRUE", "20 30", "rate=0.1|seed=3|recv-msg-mask=0x2", "loss,", "io.aeron.driver.MinMulticastFlowControl", "9223372036854775807"} {
		f.Add(seed)
	}
	all := All()
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range all {
			var a, b Config
			if s.Set(&a, s.LikeC(text)) != nil || s.field(&a).IsZero() {
				continue
			}
			if err := s.Set(&b, s.Get(&a)); err != nil || s.Get(&b) != s.Get(&a) {
				t.Errorf("%s: %q became %q, then %q, %v", s.Name, text, s.Get(&a), s.Get(&b), err)
			}
		}
	})
}
