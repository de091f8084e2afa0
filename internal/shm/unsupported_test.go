package shm

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"
)

// A real cross-build would first spend a minute on the standard library.
func TestUnsupportedProcessorsDoNotCompile(t *testing.T) {
	const name = "unsupported.go"
	for arch, refused := range map[string]bool{
		"amd64": false, "arm64": false, "riscv64": false, "ppc64le": false,
		"386": true, "arm": true, "mipsle": true, "s390x": true, "ppc64": true, "mips64": true,
	} {
		target := build.Context{GOOS: "linux", GOARCH: arch, Compiler: "gc"}
		if must(target.MatchFile(".", name))(t) != refused {
			t.Errorf("%s: want refused to be %v", arch, refused)
		}
	}
	files := token.NewFileSet()
	_, err := new(types.Config).Check("shm", files, []*ast.File{must(parser.ParseFile(files, name, nil, 0))(t)}, nil)
	if err == nil || !strings.Contains(err.Error(), "64-bit, little-endian") {
		t.Fatalf("the compiler says %v", err)
	}
}
