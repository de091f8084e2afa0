package engine

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/settings"
)

func TestFullErrorLogDoesNotFloodTheLogger(t *testing.T) {
	var out strings.Builder
	r := newRig(t, settings.Config{ErrorBufferLength: 4 << 10, Logger: slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelError}))})
	for round := range 2 {
		for i := range 200 {
			r.refuses(pub("aeron:udp?endpoint=nowhere:"+strconv.Itoa(1000+i), 1), command.CodeUnknownHost, "nowhere")
		}
		equal(t, "the lines logged", strings.Count(out.String(), "\n"), len(r.errorLog())+round+1)
		r.pass(10 * time.Second)
	}
	equal(t, "the count of errors", r.system(counters.Errors), 400)
}
