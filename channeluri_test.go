package aeron_test

import (
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
)

func ExampleChannelURI() {
	channel := aeron.UDPChannel().
		WithEndpoint("localhost:40123").
		WithTermLength(64<<10).
		With("linger", time.Minute).
		With("ssc", true)
	fmt.Println(channel, channel.Err())
	// Output: aeron:udp?endpoint=localhost:40123|term-length=64k|linger=60s|ssc=true <nil>
}

func ExampleParseChannelURI() {
	channel, _ := aeron.ParseChannelURI(" AERON:IPC?Term-Length = 64KiB | ")
	fmt.Println(channel)
	fmt.Println(channel.Int("term-length"))

	_, err := aeron.ParseChannelURI("aeron:ipc?term-lenght=64k")
	fmt.Println(err)
	// Output:
	// aeron:ipc?term-length=64k
	// 65536 true
	// invalid channel "aeron:ipc?term-lenght=64k": unknown key "term-lenght": did you mean term-length?
}

func TestChannelURIIsImmutable(t *testing.T) {
	base := aeron.UDPChannel().With("endpoint", netip.MustParseAddrPort("[::1]:9")).WithMTU(1408).WithAlias("a")
	const want = "aeron:udp?endpoint=[::1]:9|mtu=1408|alias=a"
	for got, changed := range map[string]aeron.ChannelURI{
		"aeron:udp?endpoint=[::1]:9|mtu=8k|alias=a": base.WithMTU(8192),
		"aeron:udp?endpoint=[::1]:9|alias=a":        base.Without("MTU"),
		"aeron-spy:" + want:                         base.WithSpy(true),
		want + "|session-id=-1":                     base.WithSessionID(-1),
		want + "|linger=1500ms":                     base.With("linger", 1500*time.Millisecond),
		want:                                        base,
	} {
		if changed.String() != got || changed.Err() != nil {
			t.Errorf("got %s, %v; want %s", changed, changed.Err(), got)
		}
	}
	if all := maps.Collect(base.All()); len(all) != 3 || all["alias"] != "a" {
		t.Errorf("All = %v", all)
	}
	if d, ok := base.With("linger", "2 s").Duration("linger"); d != 2*time.Second || !ok {
		t.Errorf("Duration = %v, %v", d, ok)
	}
}

func TestChannelURIInitialPosition(t *testing.T) {
	got := aeron.IPCChannel().WithInitialPosition(3<<16+64, 1<<31-1, 1<<16)
	if want := "aeron:ipc?term-length=64k|init-term-id=2147483647|term-id=-2147483646|term-offset=64"; got.String() != want {
		t.Errorf("got %s", got)
	}
}

func TestChannelURIKeepsItsFaults(t *testing.T) {
	ipc := aeron.IPCChannel()
	for want, c := range map[string]aeron.ChannelURI{
		"power of two":       ipc.WithTermLength(100_000),
		"must not contain |": ipc.WithAlias("x|tether=false"),
		"unknown key":        ipc.With("alias=x|tether", false),
		"did you mean":       ipc.With("endpiont", "localhost:1"),
		"needs a UDP":        ipc.WithSpy(true),
		"outside the stream": ipc.WithInitialPosition(1<<47, 0, 1<<16),
		"multiple of 32":     ipc.WithInitialPosition(33, 0, 1<<16),
		`term-length is "0"`: ipc.WithInitialPosition(0, 0, 0),
	} {
		if err := c.WithMTU(64).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", c, err, want)
		}
		if _, err := aeron.ParseChannelURI(c.String()); err == nil {
			t.Errorf("%q reads back as valid", c)
		}
	}
}
