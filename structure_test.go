package aeron_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/aeron/aeron"

// list returns, for each package that matches, the words that go list gives for field.
func list(t *testing.T, field string, patterns ...string) map[string][]string {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	args := append([]string{"list", "-f", "{{.ImportPath}} {{join ." + field + ` " "}}`}, patterns...)
	out, err := exec.CommandContext(t.Context(), "go", args...).Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(strings.ReplaceAll(line, module, "."))
		packages[words[0]] = words[1:]
	}
	return packages
}

func TestClientAndDriverMeetOnlyInSharedMemory(t *testing.T) {
	for name, deps := range list(t, "Deps", ".", "./driver", "./monitor", "./idle") {
		for _, dep := range deps {
			host, _, _ := strings.Cut(dep, "/")
			switch {
			case host != "." && strings.Contains(host, ".") && !strings.HasPrefix(dep, "golang.org/x/sys/"):
				t.Errorf("%s depends on %s", name, dep)
			case name != "./driver" && strings.HasPrefix(dep, "./driver"), name != "." && (dep == "." || dep == "./internal/client"):
				t.Errorf("%s depends on %s", name, dep)
			}
		}
	}
}

func TestServicesStandOnThePublicAPI(t *testing.T) {
	for name, imports := range list(t, "Imports", "./rpc", "./aeronnet", "./internal/duplex") {
		for _, dep := range imports {
			if host, _, _ := strings.Cut(dep, "/"); strings.Contains(host, ".") && dep != "." && dep != "./internal/duplex" {
				t.Errorf("%s imports %s", name, dep)
			}
		}
	}
}

func TestDriverImportsAreAtMostFiveDeep(t *testing.T) {
	imports := list(t, "Imports", "./driver/internal/...")
	// longest returns the longest chain of the driver's packages that starts at name.
	var longest func(name string) []string
	longest = func(name string) (chain []string) {
		for _, dep := range imports[name] {
			if _, inDriver := imports[dep]; inDriver {
				if below := longest(dep); len(below) > len(chain) {
					chain = below
				}
			}
		}
		return append([]string{name}, chain...)
	}
	for name := range imports {
		if chain := longest(name); len(chain)-1 > 5 {
			t.Errorf("too deep: %s", strings.Join(chain, " imports "))
		}
	}
}

func TestUnsafeStaysNearMappingsAndSystemCalls(t *testing.T) {
	allowed := []string{"./internal/shm", "./internal/logbuf", "./internal/bell", "./internal/clock", "./driver/internal/network/udp", "./driver/internal/agent"}
	for name, imports := range list(t, "Imports", "./...") {
		if slices.Contains(imports, "unsafe") && !slices.Contains(allowed, name) {
			t.Errorf("%s imports unsafe", name)
		}
	}
}
