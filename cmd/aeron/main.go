// Aeron runs a media driver, moves messages through it, and shows an operator what it is doing. Run "aeron help".
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/monitor"
)

// Exit codes.
const (
	exitFailure  = 1
	exitUsage    = 2
	exitNoDriver = 3
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // the first signal asks the command to finish; a second one kills it
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// globals holds the flags that every command shares.
type globals struct {
	dir string // empty for the default directory
}

// The groups under which help lists the commands.
const (
	groupRun     = "run"
	groupObserve = "observe"
)

func newRootCommand() *cobra.Command {
	g := &globals{}
	root := &cobra.Command{
		Use:   "aeron",
		Short: "Run, use and observe an Aeron media driver",
		Long: `Run, use and observe an Aeron media driver.

Exit codes: 0 success, 1 failure, 2 wrong usage, 3 no driver is running.`,
		Version:       describeBuild(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("aeron {{.Version}}\n")
	root.PersistentFlags().StringVar(&g.dir, "dir", "", "the driver's `directory` (default $AERON_DIR, or aeron-$USER in shared memory)")
	cobra.CheckErr(root.MarkPersistentFlagDirname("dir"))
	root.AddGroup(&cobra.Group{ID: groupRun, Title: "Run:"}, &cobra.Group{ID: groupObserve, Title: "Observe:"})
	root.AddCommand(
		newDriverCommand(),
		newPubCommand(g),
		newSubCommand(g),
		newBenchCommand(g),
		newStopCommand(g),
		newCertsCommand(),
		newArchiveCommand(g),
		newStreamsCommand(g),
		newTopCommand(g),
		newDoctorCommand(g),
		newClusterCommand(g),
		newStatCommand(g),
		newErrorsCommand(g),
		newLossCommand(g),
		newTailCommand(g),
		newInspectCommand(),
		newMetricsCommand(g),
		newVersionCommand(),
	)
	return root
}

// run executes one command line and returns the exit code.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// Unless it can run, the command answers an unknown shell with its help and success.
	root.InitDefaultCompletionCmd(args...)
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	started := false
	onRun(root, func(cmd *cobra.Command) error {
		started = true
		return refuseNegativeDurations(cmd.Flags())
	})

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintf(stderr, "%s: %s\n", cmd.CommandPath(), explain(err))
	refusal, refused := errors.AsType[*aeron.DriverError](err)
	if !started || errors.As(err, new(usageError)) || refused && refusal.Code == aeron.CodeInvalidChannel {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	if errors.Is(err, monitor.ErrNoDriver) || errors.Is(err, aeron.ErrNoDriver) || errors.Is(err, aeron.ErrDriverLost) {
		return exitNoDriver
	}
	return exitFailure
}

// onRun arranges for begin to be called as any command begins its work. Errors before that are the command line's.
func onRun(cmd *cobra.Command, begin func(*cobra.Command) error) {
	if work := cmd.RunE; work != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := begin(cmd); err != nil {
				return err
			}
			return work(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		onRun(sub, begin)
	}
}

// refuseNegativeDurations exists because no flag has a use for one: "--since -5m" would silently select nothing.
func refuseNegativeDurations(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		if d, notDuration := flags.GetDuration(f.Name); notDuration == nil && d < 0 {
			err = usagef("--%s is %v, but takes a duration without a minus sign, such as 10s", f.Name, d)
		}
	})
	return err
}

// explain returns the text of err for a line that already begins with the command's name.
func explain(err error) string {
	text := strings.TrimSpace(printableLines(err.Error()))
	return strings.TrimPrefix(strings.TrimPrefix(text, "archive: "), "aeron: ")
}

// usageError is a mistake in the command line that only the command itself can see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
