// Package version identifies this build.
package version

import (
	"runtime/debug"
	"sync"
)

// The release of upstream Aeron whose protocols this module implements.
// Clients read it from the driver to learn which commands they may send.
const (
	Major = 1
	Minor = 52
	Patch = 2

	// Packed is the release in the form that counters and cnc.dat hold.
	Packed = Major<<16 | Minor<<8 | Patch
)

const module = "github.com/aeron/aeron"

// The linker's -X flag overrides what the Go toolchain recorded.
var release, commit string

// Release returns the version of this module, or "devel" if the build has none.
func Release() string { return build().release }

// Commit returns the abbreviated revision of this build, or "unknown".
func Commit() string { return build().commit }

// Label returns "version=V commit=C", as counter labels carry it.
func Label() string { return "version=" + Release() + " commit=" + Commit() }

type identity struct{ release, commit string }

var build = sync.OnceValue(func() identity {
	info, _ := debug.ReadBuildInfo()
	id := identify(info)
	if release != "" {
		id.release = release
	}
	if commit != "" {
		id.commit = commit
	}
	return id
})

// identify finds this module in a program's build information.
func identify(info *debug.BuildInfo) identity {
	id := identity{"devel", "unknown"}
	if info == nil {
		return id
	}
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path == module && m.Version != "" && m.Version != "(devel)" {
			id.release = m.Version
		}
	}
	for _, s := range info.Settings {
		// The revision is that of the main module, which may be a user's.
		if s.Key == "vcs.revision" && info.Main.Path == module {
			id.commit = s.Value[:min(len(s.Value), 10)]
		}
	}
	return id
}
