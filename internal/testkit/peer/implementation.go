package peer

import (
	"context"
	_ "embed" // for the workers' sources
	"os"
	"path/filepath"
)

// An Implementation is one implementation of Aeron.
type Implementation struct {
	Driver Program
	// Worker is a client that obeys the commands of package workload.
	Worker Program
	// Archive is an archive without a driver. C has none.
	Archive Program
}

var (
	//go:embed workers/Worker.java
	javaWorker []byte
	//go:embed workers/worker.c
	cWorker []byte
)

// BuildCommand builds one of this module's commands, such as "aeronmd", into dir and returns its path.
// The working directory must be inside the module.
func BuildCommand(ctx context.Context, dir, name string) (string, error) {
	path := filepath.Join(dir, name)
	return path, compile(ctx, "go", "build", "-o", path, "github.com/aeron/aeron/cmd/"+name)
}

// Go returns this module's implementation, given the path of its aeron command.
func Go(aeron string) Implementation {
	return Implementation{Driver: Native(aeron, "driver"), Worker: Native(aeron, "bench", "worker"), Archive: Native(aeron, "archive", "serve")}
}

// Build compiles the Java worker in dir.
func (j Java) Build(ctx context.Context, dir string) (Implementation, error) {
	source := filepath.Join(dir, "Worker.java")
	if err := os.WriteFile(source, javaWorker, 0o600); err != nil {
		return Implementation{}, err
	}
	j, err := j.Compile(ctx, dir, source)
	return Implementation{Driver: j.Driver(), Worker: j.Program("Worker"), Archive: j.Program("io.aeron.archive.Archive")}, err
}

// BuildC compiles the C worker in dir, against the upstream that is installed under prefix.
func BuildC(ctx context.Context, dir, prefix string) (Implementation, error) {
	source, worker := filepath.Join(dir, "worker.c"), filepath.Join(dir, "c-worker")
	if err := os.WriteFile(source, cWorker, 0o600); err != nil {
		return Implementation{}, err
	}
	// Both programs link upstream statically, which is its faster form. The shared library is named
	// only because it knows which system libraries that build needs. Without vectors, the worker reads
	// a message with the same instructions as the Go one.
	lib := filepath.Join(prefix, "lib")
	err := compile(ctx, "cc", "-O3", "-fno-tree-vectorize", "-pthread", "-o", worker, source, "-I"+filepath.Join(prefix, "include", "aeron"),
		"-L"+lib, "-laeron_static", "-Wl,--no-as-needed,--copy-dt-needed-entries,-rpath,"+lib, "-laeron")
	return Implementation{Driver: Native(filepath.Join(prefix, "bin", "aeronmd_s")), Worker: Native(worker)}, err
}
