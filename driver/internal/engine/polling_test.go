package engine

import (
	"testing"
	"time"

	"github.com/aeron/aeron/internal/settings"
)

func TestUpstreamClientIsPolledForPromptlyOnceKnown(t *testing.T) {
	r := newRig(t, settings.Config{})
	pause := func() time.Duration { return r.engine.conductor.Rest(r.clock.Now()).Sub(r.clock.Now().Mono) }
	r.pass(5 * time.Second)
	equal(t, "the pause without a client", pause(), 40*time.Millisecond)
	r.do(sub("aeron:ipc", 1))
	equal(t, "the pause just after a command", pause(), 20*time.Microsecond)
	r.pass(time.Second)
	equal(t, "the pause a second later", pause(), time.Millisecond)
	r.pass(time.Minute)
	equal(t, "the pause a minute later", pause(), 4*time.Millisecond)
}
