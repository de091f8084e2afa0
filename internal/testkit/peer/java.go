package peer

import (
	"context"
	"os"
	"os/exec"
	"slices"
)

// Java is upstream's Java implementation.
type Java struct {
	// ClassPath holds an aeron-all jar and any classes compiled against it.
	ClassPath string
	// Options go to the virtual machine.
	Options []string
}

// Program returns the program that runs a class's main method.
func (j Java) Program(class string, args ...string) Program {
	return func(settings ...string) *exec.Cmd {
		line := slices.Concat(j.Options, []string{
			"--add-opens", "java.base/jdk.internal.misc=ALL-UNNAMED",
			"--add-opens", "java.base/java.util.zip=ALL-UNNAMED",
			"--add-opens", "java.base/sun.nio.ch=ALL-UNNAMED",
			"-XX:-UsePerfData", "-cp", j.ClassPath,
		})
		for _, s := range settings {
			line = append(line, "-D"+s)
		}
		return exec.Command("java", slices.Concat(line, []string{class}, args)...)
	}
}

// Driver returns upstream's Java media driver.
func (j Java) Driver() Program { return j.Program("io.aeron.driver.MediaDriver") }

// Compile compiles source files into dir, and returns j with their classes on its path.
func (j Java) Compile(ctx context.Context, dir string, sources ...string) (Java, error) {
	args := append([]string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", j.ClassPath, "-d", dir}, sources...)
	j.ClassPath += string(os.PathListSeparator) + dir
	return j, compile(ctx, "javac", args...)
}
