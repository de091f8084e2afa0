package params

import (
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/uri"
	"github.com/aeron/aeron/internal/wire"
)

const udp = "aeron:udp?endpoint=host:1|"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	ours     = must(settings.Resolve(settings.Config{IPCTermLength: 1 << 20}))
	upstream = must(settings.Resolve(settings.Upstream()))
)

func TestPublication(t *testing.T) {
	p := must(ParsePublication("aeron:ipc?endpoint=ignored|fruit=apple", 1, ours))
	if !p.IPC || p.TermLength != 1<<20 || p.HasTermLength || p.MTU != 1408 || p.Window != 1<<19 || !p.SignalEOS ||
		p.HasSessionID || p.ResponseID != NoResponse || p.Tags.Entity != uri.NoTag {
		t.Errorf("%+v", p)
	}
	p = must(ParsePublication(udp+"term-length=64K|mtu=4k|mtu=8k|pub-wnd=8k|session-id=-5|init-term-id=2147483647|term-id=-2147483648|"+
		"term-offset=65536|tags=3,4|linger=0|untethered-window-limit-timeout=25ms|response-correlation-id=prototype|"+
		"channel-snd-ts-offset=reserved|fc=tagged,g:7/2,t:1s|stream-id=1", 1, ours))
	if p.Endpoint != (uri.Address{Host: "host", Port: 1}) || p.MTU != 4096 || p.Window != 8192 || p.SessionID != -5 || !p.HasPosition ||
		p.Tags != (uri.Tags{Channel: 3, Entity: 4}) || p.Linger != 0 || p.Untethered.Linger != 25*time.Millisecond ||
		p.ResponseID != PrototypeResponse || p.SendStamp != wire.StampReserved() {
		t.Errorf("%+v", p)
	}
	if fc := p.FlowControl(true); fc != (FlowControl{"tagged", 7, 2, time.Second, 4}) {
		t.Errorf("group: %+v", fc)
	}
	if fc := p.FlowControl(false); fc != (FlowControl{"max", -1, 0, 5 * time.Second, 16}) {
		t.Errorf("unicast: %+v", fc)
	}
	if p.CheckSendBuffer(4095) == nil || p.CheckSendBuffer(4096) != nil || p.CheckSendBuffer(0) != nil {
		t.Error("the MTU is not checked against the send buffer")
	}
}

func TestInherit(t *testing.T) {
	p := must(ParsePublication(udp+"session-id=tag:9|pub-wnd=8m|mtu=8k", 1, ours))
	if p.SessionTag != 9 || p.Inherit(5, 1408, 16<<20) == nil {
		t.Errorf("a different MTU was accepted: %+v", p)
	}
	if err := p.Inherit(5, 8192, 16<<20); err != nil || p.SessionID != 5 || !p.HasSessionID || p.Window != 8<<20 {
		t.Errorf("%+v, %v", p, err)
	}
}

func TestSubscriptionWindow(t *testing.T) {
	sub := must(ParseSubscription(udp+"so-rcvbuf=64k|tether=false|gtag=0", ours))
	if sub.Window != 64<<10 || sub.Tether || !sub.Reliable || *sub.GroupTag != 0 || sub.CheckReceiveBuffer(32<<10) != nil || sub.Window != 32<<10 {
		t.Errorf("a window that nobody chose should fit the buffer: %+v", sub)
	}
	for text, s := range map[string]*settings.Resolved{udp + "so-rcvbuf=64k": upstream, udp + "so-rcvbuf=64k|rcv-wnd=65k": ours} {
		if sub = must(ParseSubscription(text, s)); sub.CheckReceiveBuffer(sub.RcvBuf) == nil {
			t.Errorf("%s: the window exceeds the buffer", text)
		}
	}
}

var parsers = map[string]func(string) error{
	"pub":  func(s string) error { _, err := ParsePublication(s, 1, upstream); return err },
	"sub":  func(s string) error { _, err := ParseSubscription(s, upstream); return err },
	"send": func(s string) error { _, err := ParseSendDestination(s, upstream); return err },
	"recv": func(s string) error { _, err := ParseReceiveDestination(s, upstream); return err },
}

func TestRefusals(t *testing.T) {
	const invalid, generic = command.CodeInvalidChannel, command.CodeGeneric
	long := udp + strings.Repeat("x", uri.MaxLength)
	for _, c := range []struct {
		kind, text string
		code       command.ErrorCode
		want       string
	}{
		{"pub", "invalid", invalid, "invalid channel"},
		{"sub", long, invalid, long[:uri.MaxLength]},
		{"sub", "aeron:udp?term-length=64k", invalid, "must specify endpoint"},
		{"pub", "aeron:udp?control-mode=dynamic", invalid, "explicit control"},
		{"pub", udp + "tags=x", invalid, "tags"},
		{"pub", udp + "ats=true", invalid, "encryption"},
		{"pub", udp + "stream-id=2", invalid, "stream-id=2"},
		{"pub", "aeron-spy:" + udp, invalid, "spy"},
		{"pub", "aeron:udp?endpoint=host:0", generic, "port=0"},
		{"pub", "aeron:udp?control=host:1", generic, "requires"},
		{"pub", udp + "term-length=100k", generic, "power of two"},
		{"pub", udp + "term-id=1", generic, "complete set"},
		{"pub", udp + "init-term-id=2|term-id=1|term-offset=0", generic, "after init-term-id"},
		{"pub", udp + "term-length=64k|init-term-id=1|term-id=1|term-offset=65568", generic, "exceeds"},
		{"pub", udp + "pub-wnd=0", generic, "less than the mtu"},
		{"pub", udp + "pub-wnd=9m", generic, "half"},
		{"pub", udp + "fc=fastest", generic, "fc is"},
		{"pub", udp + "response-correlation-id=-2", generic, "invalid response-correlation-id, must be a number greater than or equal to -1, or 'prototype'"},
		{"sub", udp + "control=host:0", generic, "port=0"},
		{"sub", udp + "session-id=tag:1", generic, "session-id"},
		{"sub", udp + "media-rcv-ts-offset=0|channel-rcv-ts-offset=7", generic, "overlap"},
		{"send", "aeron-spy:" + udp, invalid, "spies are invalid"},
		{"send", "aeron:udp?endpoint=host:0", generic, "port=0"},
		{"send", "aeron:ipc", generic, "UDP"},
		{"send", udp + "so-sndbuf=4096", invalid, "so-sndbuf"},
		{"recv", udp + "rcv-wnd=4096", invalid, "rcv-wnd"},
		{"recv", udp + "control-mode=response", invalid, "control-mode=response"},
	} {
		if err := parsers[c.kind](c.text); err == nil || command.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %.80s: got %d %.200v, want %d %.80q", c.kind, c.text, command.CodeOf(err), err, c.code, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(udp + "term-length=64k|init-term-id=1|term-id=2|term-offset=32|fc=min,g:/1|pub-wnd=4k")
	f.Add("aeron:ipc?session-id=tag:1|tags=1,2|control-mode=response")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range parsers {
			_ = parse(text)
		}
		if p, err := ParsePublication(text, 1, ours); err == nil && p.SessionTag == uri.NoTag {
			if p.TermLength&(p.TermLength-1) != 0 || p.Window <= 0 || p.Window > p.TermLength/2 || p.TermOffset > p.TermLength || p.MTU%32 != 0 {
				t.Errorf("%q gave %+v", text, p)
			}
		}
	})
}
