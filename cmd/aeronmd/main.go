// Aeronmd is a media driver that stands in for upstream Aeron's program of the
// same name. It takes the same arguments, AERON_* variables and properties
// files, and has upstream's defaults. docs/settings.md lists the settings.
//
// Usage:
//
//	aeronmd [-v] [-Dname=value]... [file or URL]...
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/aeron/aeron/cmd/internal/drivercmd"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/version"
)

const usage = `Usage: aeronmd [-v] [-Dname=value]... [file or URL]...

Runs an Aeron media driver with upstream's defaults. Settings come from AERON_*
variables, then -D flags, then properties files; the last one wins.

  -Dname=value  set a property, such as -Daeron.dir=/dev/shm/aeron
  -v            print the version
`

func main() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, stop := context.WithCancel(context.Background())
	status := 0
	go func() {
		number, _ := (<-signals).(syscall.Signal)
		signal.Stop(signals) // a second signal kills the process
		status = int(number) // as upstream does
		stop()
	}()

	err := run(ctx, os.Args[1:], os.Environ(), os.Stdout, os.Stderr)
	if err != nil {
		fmt.Fprintln(os.Stderr, "aeronmd:", err)
	}
	if ctx.Err() != nil {
		os.Exit(status)
	} else if err != nil {
		os.Exit(1)
	}
}

// options is a parsed command line.
type options struct {
	help, version  bool
	defines, files []string
}

func parseArgs(args []string) (o options, err error) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-h" || arg == "-help" || arg == "--help":
			o.help = true
		case arg == "-v" || arg == "--version":
			o.version = true
		case arg == "--":
			o.files = append(o.files, args[i+1:]...)
			return o, nil
		case arg == "-D" && i+1 < len(args):
			i++
			o.defines = append(o.defines, args[i])
		case strings.HasPrefix(arg, "-D"):
			o.defines = append(o.defines, arg[len("-D"):])
		case strings.HasPrefix(arg, "-"):
			return o, fmt.Errorf("unknown flag %q\n%s", arg, usage)
		default:
			o.files = append(o.files, arg)
		}
	}
	return o, nil
}

func (o options) load(ctx context.Context, environ []string, stdout, stderr io.Writer) (*drivercmd.Loader, error) {
	loader := drivercmd.NewLoader(settings.Upstream(), stderr)
	// Upstream accepts the settings that have no effect here without a warning, so the notes stay off standard error.
	loader.LikeC, loader.Notes = true, stdout
	if err := loader.Environment(environ); err != nil {
		return nil, err
	}
	for _, define := range o.defines {
		if err := loader.Define(define); err != nil {
			return nil, err
		}
	}
	for _, file := range o.files {
		if err := loader.File(ctx, file); err != nil {
			return nil, err
		}
	}
	return loader, loader.Check()
}

func run(ctx context.Context, args, environ []string, stdout, stderr io.Writer) error {
	o, err := parseArgs(args)
	switch {
	case err != nil:
		return err
	case o.help:
		_, err = io.WriteString(stdout, usage)
		return err
	case o.version:
		_, err = fmt.Fprintf(stdout, "aeronmd <aeron %s> major %d minor %d patch %d git %s\n",
			version.Label(), version.Major, version.Minor, version.Patch, version.Commit())
		return err
	}
	loader, err := o.load(ctx, environ, stdout, stderr)
	if err != nil {
		return err
	}
	if loader.Print {
		if err := loader.Write(stdout); err != nil {
			return err
		}
	}
	cfg := loader.Config
	// A client's bad request is not the driver's failure, so the log stays off standard error.
	cfg.Logger = slog.New(slog.NewTextHandler(stdout, nil))
	return drivercmd.Run(ctx, cfg, drivercmd.Hooks{
		Stopping: func() { fmt.Fprintln(stdout, "Shutting down driver...") },
	})
}
