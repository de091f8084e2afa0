package version

import (
	"runtime/debug"
	"testing"
)

func TestIdentify(t *testing.T) {
	revision := []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef"}}
	ours := debug.Module{Path: module, Version: "v1.2.3"}
	for want, info := range map[identity]*debug.BuildInfo{
		{"devel", "unknown"}:     nil,
		{"v1.2.3", "0123456789"}: {Main: ours, Settings: revision},
		{"devel", "0123456789"}:  {Main: debug.Module{Path: module, Version: "(devel)"}, Settings: revision},
		{"v1.2.3", "unknown"}:    {Main: debug.Module{Path: "app", Version: "v9.0.0"}, Deps: []*debug.Module{&ours}, Settings: revision},
	} {
		if got := identify(info); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
