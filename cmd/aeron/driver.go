package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/aeron/aeron/cmd/internal/drivercmd"
	"github.com/aeron/aeron/internal/settings"
)

// driverFlags are the flags of "aeron driver" that are not settings.
type driverFlags struct {
	files   []string
	print   bool
	helpAll bool
	metrics string
}

// commonSettings are the ones that --help shows.
var commonSettings = []string{
	"Group", "DeleteDirOnShutdown", "ThreadingMode", "TermLength", "IPCTermLength", "MTU", "DrainTimeout",
	"TLSCA", "TLSCert", "TLSKey", "TLSAllow",
}

func newDriverCommand() *cobra.Command {
	var f driverFlags
	cmd := &cobra.Command{
		Use:   "driver",
		Short: "Run a media driver",
		Long: `Run a media driver until SIGINT, SIGTERM or "aeron stop". It then lets accepted messages reach their
receivers, and exits with status 0.

Flags override AERON_* variables, which override --config files. Every setting is a flag, a property and a
variable: --help-all describes them all, and --print lists their values as a file for --config.`,
		GroupID: groupRun,
		Example: `  aeron driver
  aeron driver --dir /dev/shm/aeron-app --term-buffer-length 16m --metrics 127.0.0.1:9464
  aeron driver --config driver.properties --print`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.helpAll {
				return describeSettings(cmd.OutOrStdout())
			}
			loader := drivercmd.NewLoader(baseConfig(), cmd.ErrOrStderr())
			if err := loadSettings(cmd, loader, f.files, nil); err != nil {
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
	flags.BoolVar(&f.helpAll, "help-all", false, "describe every setting and exit")
	flags.StringVar(&f.metrics, "metrics", "", "serve Prometheus metrics on `host:port`; there is no authentication")
	addSettingFlags(flags, commonSettings)
	return cmd
}

// addSettingFlags adds a flag for each of the driver's settings. --help shows those of the given fields.
func addSettingFlags(flags *pflag.FlagSet, shown []string) {
	for _, s := range settings.All() {
		if s.Flag() == "dir" {
			continue // --dir is a flag of the root command
		}
		flag := flags.VarPF(&settingFlag{s, s.Default}, s.Flag(), "", strings.ToLower(s.Help[:1])+s.Help[1:])
		flag.Hidden = !slices.Contains(shown, s.Field)
		if s.IsBool() {
			flag.NoOptDefVal = "true"
		}
	}
}

func describeSettings(w io.Writer) error {
	var b strings.Builder
	base := baseConfig()
	for _, section := range settings.Sections() {
		fmt.Fprintf(&b, "%s:\n", section.Title)
		for _, s := range section.Settings {
			if s.Field == "Terminate" {
				s.Default = s.Get(&base)
			}
			fmt.Fprintf(&b, "  --%s, %s\n      %s.\n      Takes %s", s.Flag(), settings.Variable(s.Name), s.Help, s.Takes())
			if s.Default != "" {
				fmt.Fprintf(&b, "; the default is %s", s.Default)
			}
			b.WriteString(".\n")
		}
		b.WriteString("\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// settingFlag holds the text of a setting, which the loader applies after the files and the environment.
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
func baseConfig() settings.Config {
	return settings.Config{Terminate: func([]byte) bool { return true }}
}

// loadSettings reads the files, the environment, the -D flags and the other flags, in that order.
func loadSettings(cmd *cobra.Command, loader *drivercmd.Loader, files, defines []string) error {
	for _, file := range files {
		if err := loader.File(cmd.Context(), file); err != nil {
			return err
		}
	}
	if err := loader.Environment(os.Environ()); err != nil {
		return err
	}
	for _, define := range defines {
		name, value, _ := strings.Cut(define, "=")
		if err := cmp.Or(loader.Define(define), refuseEmptyTLS("-D"+name, value)); err != nil {
			return err
		}
	}
	for _, s := range settings.All() {
		if flag := cmd.Flag(s.Flag()); flag.Changed {
			name, value := "--"+s.Flag(), flag.Value.String()
			if err := cmp.Or(refuseEmptyTLS(name, value), loader.Set(name, s.Name, value)); err != nil {
				return err
			}
		}
	}
	return loader.Check()
}

// refuseEmptyTLS exists because an unset shell variable must not turn encryption off, or admit every peer.
func refuseEmptyTLS(flag, value string) error {
	if containsFold(flag, "tls") && strings.Trim(value, " \t,'\"") == "" {
		return fmt.Errorf("%s is empty: give it a value, or leave it out", flag)
	}
	return nil
}

func runDriver(cmd *cobra.Command, cfg settings.Config, metrics string) error {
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
