package drivercmd

import (
	"io"
	"os"
	"testing"

	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/settings"
)

func TestDriverAndClientsReadTheSameDirectory(t *testing.T) {
	for _, dir := range []string{"/a/b ", " b", `"/a/b"`} {
		for _, likeC := range []bool{false, true} {
			t.Setenv("AERON_DIR", dir)
			l := NewLoader(settings.Config{}, io.Discard)
			l.LikeC = likeC
			if err := l.Environment(os.Environ()); err != nil || l.Config.Dir != cnc.DefaultDir() {
				t.Errorf("the driver reads %q (%v), and clients %q", l.Config.Dir, err, cnc.DefaultDir())
			}
		}
	}
}
