package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/cmd/internal/drivercmd"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/driver/settings"
)

// driverFlags are the flags of "aeron driver" that are not settings.
type driverFlags struct {
	files   []string
	print   bool
	metrics string
}

func newDriverCommand() *cobra.Command {
	var f driverFlags
	cmd := &cobra.Command{
		Use:   "driver",
		Short: "Run a media driver",
		Long: `Run a media driver until SIGINT, SIGTERM or "aeron stop". It then lets accepted messages reach their
receivers, and exits with status 0.

Flags override AERON_* variables, which override --config files. Each flag below is also a property and a
variable: --print lists them all, with their values, as a file for --config.`,
		GroupID: groupRun,
		Example: `  aeron driver
  aeron driver --dir /dev/shm/aeron-app --term-buffer-length 16m --metrics 127.0.0.1:9464
  aeron driver --config driver.properties --print`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			loader, err := loadSettings(cmd, f.files)
			if err != nil {
				return usageError{err}
			}
			if f.print || loader.Print {
				if err := loader.Write(cmd.OutOrStdout()); err != nil || f.print {
					return err
				}
			}
			return runDriver(cmd, loader.Config, f.metrics)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.files, "config", nil, "read settings from a properties `file` or URL; may be repeated")
	flags.BoolVar(&f.print, "print", false, "print the effective settings and exit")
	flags.StringVar(&f.metrics, "metrics", "", "serve Prometheus metrics on `host:port`; there is no authentication")
	base := baseConfig()
	for _, s := range settings.All() {
		if s.Flag() == "dir" {
			continue // every command has it
		}
		if s.Field == "Terminate" {
			s.Default = s.Get(&base)
		}
		flag := flags.VarPF(&settingFlag{s, s.Default}, s.Flag(), "", s.Help)
		if s.IsBool() {
			flag.NoOptDefVal = "true"
		}
	}
	return cmd
}

// settingFlag holds the text of a setting, for the loader to read in its turn.
type settingFlag struct {
	settings.Setting
	text string
}

func (f *settingFlag) Set(text string) error { f.text = text; return nil }
func (f *settingFlag) String() string        { return f.text }

func (f *settingFlag) Type() string {
	if f.IsBool() {
		return "bool"
	}
	return "value"
}

// baseConfig lets "aeron stop" work. Whoever can send that command can already write all the driver's memory.
func baseConfig() driver.Config {
	return driver.Config{Terminate: func([]byte) bool { return true }}
}

func loadSettings(cmd *cobra.Command, files []string) (*drivercmd.Loader, error) {
	loader := drivercmd.NewLoader(baseConfig(), cmd.ErrOrStderr())
	for _, file := range files {
		if err := loader.File(cmd.Context(), file); err != nil {
			return nil, err
		}
	}
	if err := loader.Environment(os.Environ()); err != nil {
		return nil, err
	}
	for _, s := range settings.All() {
		if flag := cmd.Flag(s.Flag()); flag.Changed {
			if err := loader.Set("--"+s.Flag(), s.Name, flag.Value.String()); err != nil {
				return nil, err
			}
		}
	}
	_, err := settings.Resolve(loader.Config)
	return loader, err
}

func runDriver(cmd *cobra.Command, cfg driver.Config, metrics string) error {
	cfg.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	if metrics != "" {
		listener, err := listenForMetrics(metrics)
		if err != nil {
			return err
		}
		defer serveMetrics(cmd, listener, cfg.Dir)()
	}
	return drivercmd.Run(cmd.Context(), cfg, drivercmd.Hooks{
		Started: func(dir string) { fmt.Fprintln(cmd.OutOrStdout(), "driver ready in", printable(dir)) },
	})
}
