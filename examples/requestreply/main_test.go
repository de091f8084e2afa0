package main

import (
	"strings"
	"testing"

	"github.com/aeron/aeron/aerontest"
)

func TestRun(t *testing.T) {
	const want = `"ping": PING
"" failed: nothing to shout
"pong": PONG
`
	for _, channel := range []string{"aeron:ipc", aerontest.UDPChannel(t)} {
		var out strings.Builder
		if err := run(t.Context(), channel, &out); err != nil || out.String() != want {
			t.Errorf("%s: got %q, %v", channel, &out, err)
		}
	}
}
