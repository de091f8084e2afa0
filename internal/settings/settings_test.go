package settings

import (
	"reflect"
	"strings"
	"testing"
	"time"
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
		"spins-yields":                        {SenderIdle: Idle{"backoff", "1-2"}},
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

func TestTableIsConsistent(t *testing.T) {
	covered := map[string]bool{"Logger": true, "LookupHost": true}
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
	for _, name := range Ignored() {
		unique(Variable(name))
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
			if s.Set(&a, text) != nil || s.field(&a).IsZero() {
				continue
			}
			if err := s.Set(&b, s.Get(&a)); err != nil || s.Get(&b) != s.Get(&a) {
				t.Errorf("%s: %q became %q, then %q, %v", s.Name, text, s.Get(&a), s.Get(&b), err)
			}
		}
	})
}
