package uri

import (
	"strings"
	"testing"
)

func TestCleanForgives(t *testing.T) {
	const udp = "aeron:udp?endpoint=host:1|"
	for want, typed := range map[string][]string{
		"aeron:ipc": {"aeron:ipc", " AERON:IPC\r\n", "aeron:ipc?", "aeron:ipc?|", "aeron: ipc ? "},
		"aeron:ipc?term-length=64k": {
			"aeron:ipc?term-length=64K", "aeron:ipc?term-length=64KB", "aeron:ipc?term-length=64KiB", "aeron:ipc?term-length=65536",
			"aeron:ipc?TERM-LENGTH = 64 kb |", "aeron:ipc?term-length=64k|term-length=65536", "aeron:ipc?term-length=0.0625m",
		},
		"aeron:udp?endpoint=0.0.0.0:40123":           {"aeron:udp?endpoint=:40123", "AERON:UDP?endpoint=0.0.0.0:040123"},
		"aeron-spy:aeron:udp?endpoint=[fe80::1%e]:1": {"Aeron-Spy:aeron:udp?endpoint=[fe80::1%e]:1"},
		udp + "ssc=true":                             {udp + "ssc=TRUE", "aeron:udp?endpoint = host:1 | | ssc=on"},
		udp + "fc=min":                               {udp + "fc=MIN", udp + "fc=min,"},
		udp + "fc=tagged,g:1001/3,t:2s,rrwm:2":       {udp + "fc=Tagged, t:2000ms, rrwm:2, g:1001/3"},
		udp + "fc=min,g:/3":                          {udp + "fc=min,g:/3"},
		udp + "linger=1500ms":                        {udp + "linger=1.5s", udp + "linger=1500000000", udp + "linger=1500000µs"},
		udp + "linger=0":                             {udp + "linger=0s"},
		udp + "session-id=10":                        {udp + "session-id=010", udp + "session-id=0xA", udp + "session-id=+10"},
		udp + "session-id=tag:5":                     {udp + "session-id=TAG: 5"},
		udp + "tags=1,2":                             {udp + "tags=1, 2"},
		udp + "interface=10.0.0.0/8":                 {udp + "interface=10.0.0.0:0/8"},
		udp + "interface=[::1]:5/64":                 {udp + "interface=[::1]:5/64"},
		udp + "interface={eth0}:5":                   {udp + "interface={eth0}:5"},
		udp + "alias=R&D feed, No=1":                 {udp + "alias= R&D feed, No=1 "},
		udp + "x-team=Blue":                          {udp + "X-Team=Blue"},
		udp + "channel-rcv-ts-offset=reserved":       {udp + "channel-rcv-ts-offset=RESERVED"},
	} {
		for _, s := range typed {
			if u, err := Clean(s); err != nil || u.String() != want {
				t.Errorf("Clean(%q) = %q, %v; want %q", s, u, err, want)
			}
		}
	}
}

func TestCleanRefuses(t *testing.T) {
	const udp = "aeron:udp?endpoint=host:1"
	for s, want := range map[string]string{
		"":                                    "write it as",
		"aeron:tcp":                           "write it as",
		"aeron:udp://host:40123":              "aeron:udp?endpoint=host:40123",
		"udp://host:40123/":                   "aeron:udp?endpoint=host:40123",
		"aeron:udp|endpoint=host:1":           "write it as",
		"aeron:udp?host:1":                    "not key=value",
		udp + "&mtu=8k":                       "put | between parameters",
		udp + "?mtu=8k":                       "put | between parameters",
		udp + ",mtu=8k":                       "put | between parameters",
		udp + "|alias=a; MTU=8k":              "put | between parameters",
		udp + "|term-lenght=64k":              "did you mean term-length?",
		udp + "|term_length=64k":              "did you mean term-length?",
		udp + "|termLength=64k":               "did you mean term-length?",
		udp + "|fruit=apple":                  "start with x-",
		udp + "|mtu=8k|mtu=4k":                `mtu takes one value, but is given as both "8k" and "4k"`,
		udp + "|linger=1m":                    `linger is "1m", but takes a duration in ns, us, ms or s`,
		udp + "|linger=-1s":                   "linger is",
		udp + "|term-length=100k":             "takes a size from 64k to 1g that is a power of two",
		udp + "|term-length=65.536":           "term-length is",
		udp + "|so-rcvbuf=1,024":              "so-rcvbuf is",
		udp + "|so-rcvbuf=99999999999999999g": "so-rcvbuf is",
		udp + "|mtu=1500":                     "multiple of 32",
		udp + "|mtu=":                         "mtu is",
		udp + "|reliable":                     "true or false",
		udp + "|reliable|mtu=8k":              "not key=value",
		udp + "|=1":                           "not key=value",
		udp + "|tether=maybe":                 "true or false",
		udp + "|fc=min,x:1":                   "max, min or tagged",
		udp + "|tags=-1":                      "other than -1",
		udp + "|session-id=2147483648":        "32-bit",
		udp + "|alias=a\x1bb":                 "control character",
		udp + "|interface=10.0.0.0/33":        "prefix length",
		"aeron:udp?endpoint=host":             "host:port",
		"aeron:udp?endpoint=host:65536":       "host:port",
		"aeron:udp?endpoint=::1:5":            "[IPv6 address]:port",
		"aeron:udp?endpoint=10.1:5":           "host:port",
		"aeron:ipc?endpiont=host:1":           "did you mean endpoint?",
		"aeron:ipc?endpoint=host:1&mtu=8k":    "put | between parameters",
		"aeron:ipc?control-mode=respons":      "manual, dynamic or response",
		"aeron-spy:aeron:ipc":                 "needs a UDP channel",
		udp + strings.Repeat(" ", MaxLength):  "the limit is 4095",
	} {
		if _, err := Clean(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Clean(%.80q): got %.200v, want %q", s, err, want)
		}
	}
}

func TestUDPKeysAreIgnoredOnIPC(t *testing.T) {
	channels := []string{"aeron:ipc?endpoint=localhost:23001", "aeron:ipc?ssc=true", "aeron:ipc?control-mode=manual"}
	for _, p := range Parameters {
		if !p.IPC {
			channels = append(channels, "aeron:ipc?"+p.Key+"=anything")
		}
	}
	for _, s := range channels {
		u, err := Clean(s)
		if err != nil || u.String() != s {
			t.Errorf("Clean(%q) = %q, %v", s, u, err)
			continue
		}
		if key := u.Params[0].Key; key != "control-mode" {
			if value, err := u.Value(key); value != "" || err != nil {
				t.Errorf("the driver reads %s as %q, %v", s, value, err)
			}
		}
	}
}

func TestParseTakesWhatUpstreamSends(t *testing.T) {
	u, err := Parse("aeron:ipc?endpoint=h:1|fruit=apple|session=id=5|mtu=8k|mtu=4k|alias=|bare")
	if err != nil || u.Get("fruit") != "apple" || u.Get("session") != "id=5" || u.Get("mtu") != "8k" || u.Get("bare") != "" {
		t.Errorf("%+v, %v", u, err)
	}
}

// The clean form is a fixed point.
func FuzzClean(f *testing.F) {
	f.Add("aeron:udp?endpoint=[::1]:1|fc=tagged,g:1/2,t:1s|tags=1,2|interface={a}:1|linger=1.5s")
	f.Add("aeron-spy:aeron:udp?control=:0|session-id=tag:1|x-a=b|interface=a/8")
	f.Fuzz(func(t *testing.T, s string) {
		if u, err := Clean(s); err == nil {
			if again, err := Clean(u.String()); err != nil || again.String() != u.String() {
				t.Errorf("%q became %q, then %q, %v", s, u, again, err)
			}
		}
	})
}
