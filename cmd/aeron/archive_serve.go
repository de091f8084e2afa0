package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/server"
	"github.com/aeron/aeron/cmd/internal/drivercmd"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/units"
	"github.com/aeron/aeron/monitor"
)

// serveFlags are the flags of "aeron archive serve" that are not settings.
type serveFlags struct {
	files, defines []string
	embed, print   bool
	metrics        string
}

const archivePrefix = "aeron.archive."

// archiveSettingFlags are the settings that have a flag of their own. -D sets any.
var archiveSettingFlags = []struct{ flag, property, help string }{
	{"archive-dir", "dir", "keep the recordings in this `directory` (default aeron-archive)"},
	{"file-sync-level", "file.sync.level", "sync recorded data to this `level`: none, data or all (default data)"},
	{"retention-max-age", "retention.max.age", "delete history that is older than this `duration`, such as 12h or 7d"},
	{"retention-max-bytes", "retention.max.bytes", "delete the oldest history while the recordings exceed this `size`, such as 500g"},
	{"control-channel", "control.channel", "also serve remote clients on this UDP `URI`; without TLS, anyone who reaches it can read and delete recordings"},
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve [FILE...]",
		Short: "Run an archive",
		Long: `Run an archive until SIGINT or SIGTERM. It then stores what it has received, and exits with status 0.
It serves the clients of the driver in --dir. With --embed-driver it runs that driver too, and takes every flag
of "aeron driver".

It takes the properties of upstream's Archive. Flags override -D, which overrides AERON_* variables, which
override files. --print lists the settings as a file for --config.`,
		Example: `  aeron archive serve --archive-dir /var/lib/aeron-archive
  aeron archive serve --embed-driver --archive-dir history --retention-max-age 7d
  aeron archive serve --config archive.properties -Daeron.archive.segment.file.length=16m`,
		RunE: func(cmd *cobra.Command, files []string) error {
			cfg, loader, err := f.load(cmd, files)
			if err != nil {
				return usageError{err}
			}
			if f.print || loader.Print {
				if err := f.write(cmd.OutOrStdout(), cfg, loader); err != nil || f.print {
					return err
				}
			}
			return f.run(cmd, cfg, loader.Config)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, s := range archiveSettingFlags {
		flags.String(s.flag, "", s.help)
	}
	flags.BoolVar(&f.embed, "embed-driver", false, "run the driver in this process")
	flags.StringArrayVar(&f.files, "config", nil, "read settings from a properties `file` or URL, as each FILE is; may be repeated")
	flags.StringArrayVarP(&f.defines, "define", "D", nil, "set a property, as `name=value`; may be repeated")
	flags.BoolVar(&f.print, "print", false, "print the effective settings and exit")
	flags.StringVar(&f.metrics, "metrics", "", "serve Prometheus metrics on `host:port`; there is no authentication")
	addSettingFlags(flags, nil)
	cobra.CheckErr(cmd.MarkFlagDirname("archive-dir"))
	return cmd
}

// load returns the archive's settings, and a loader that holds the driver's.
func (f *serveFlags) load(cmd *cobra.Command, files []string) (server.Config, *drivercmd.Loader, error) {
	var cfg server.Config
	var known []string
	for _, s := range server.Settings() {
		known = append(known, s.Name)
	}
	loader := drivercmd.NewLoader(baseConfig(), cmd.ErrOrStderr())
	properties := loader.CollectArchive(known)
	if !f.embed {
		loader.Notes = io.Discard // the driver's files often hold the archive's settings too
		for _, s := range settings.All() {
			if s.Flag() != "dir" && cmd.Flag(s.Flag()).Changed {
				return cfg, nil, fmt.Errorf("--%s is a setting of the driver: add --embed-driver, or give it to the driver that is running", s.Flag())
			}
		}
	}
	if err := loadSettings(cmd, loader, slices.Concat(f.files, files), f.defines); err != nil {
		return cfg, nil, err
	}
	if err := overrideProperties(cmd, properties); err != nil {
		return cfg, nil, err
	}
	notes, err := cfg.Load(properties)
	for _, note := range notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "#", printable(note))
	}
	if err != nil {
		return cfg, nil, err
	}
	cfg.DriverDir, cfg.DriverTimeout = loader.Config.Dir, loader.Config.DriverTimeout
	return cfg, loader, cmp.Or(cfg.Check(), refuseSlips(cfg))
}

// refuseSlips refuses valid settings that are almost surely mistyped, and would delete or misplace recordings.
func refuseSlips(cfg server.Config) error {
	if cfg.MaxBytes > 0 && cfg.MaxBytes < units.MinTermLength {
		return fmt.Errorf("%sretention.max.bytes is %d bytes, less than any segment: give it a unit, as in %[2]dg", archivePrefix, cfg.MaxBytes)
	}
	if cfg.Dir == "~" || strings.HasPrefix(cfg.Dir, "~/") {
		return fmt.Errorf("%sdir is %q, but only a shell expands ~: give the full path", archivePrefix, cfg.Dir)
	}
	return nil
}

// overrideProperties applies the archive's own flags.
func overrideProperties(cmd *cobra.Command, properties map[string]string) error {
	for _, s := range archiveSettingFlags {
		flag := cmd.Flag(s.flag)
		if !flag.Changed {
			continue
		}
		// An unset shell variable must not send the recordings to the default directory.
		if strings.TrimSpace(flag.Value.String()) == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", s.flag)
		}
		properties[archivePrefix+s.property] = flag.Value.String()
		delete(properties, archivePrefix+s.property+".enabled") // a file's switch must not undo the flag
	}
	return nil
}

// write prints the settings as a properties file.
func (f *serveFlags) write(w io.Writer, cfg server.Config, loader *drivercmd.Loader) error {
	var b strings.Builder
	line := func(name, value string) { fmt.Fprintf(&b, "%s=%s\n", name, strings.ReplaceAll(value, `\`, `\\`)) }
	for _, s := range server.Settings() {
		if !f.embed || strings.HasPrefix(s.Name, archivePrefix) { // the driver's own list has the rest
			line(s.Name, cmp.Or(s.Get(&cfg), s.Default))
		}
	}
	line(archivePrefix+"recording.events.enabled", fmt.Sprint(cfg.RecordingEventsChannel != ""))
	if !f.embed {
		line("aeron.dir", monitor.New(cfg.DriverDir).Dir())
	}
	if _, err := io.WriteString(w, b.String()); err != nil || !f.embed {
		return err
	}
	return loader.Write(w)
}

func (f *serveFlags) run(cmd *cobra.Command, cfg server.Config, driverConfig settings.Config) error {
	cfg.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	if f.metrics != "" {
		listener, err := listenForMetrics(f.metrics)
		if err != nil {
			return err
		}
		defer serveMetrics(cmd, listener, cfg.DriverDir)()
	}
	serve := func(ctx context.Context) error { return runArchive(ctx, cfg, cmd.OutOrStdout()) }
	if f.embed {
		driverConfig.Logger = cfg.Logger
		return drivercmd.RunWith(cmd.Context(), driverConfig, serve)
	}
	err := serve(cmd.Context())
	if errors.Is(err, aeron.ErrNoDriver) {
		return fmt.Errorf("%w; or add --embed-driver", err)
	}
	return err
}

// runArchive keeps an archive running until ctx is done or its driver has gone.
func runArchive(ctx context.Context, cfg server.Config, out io.Writer) error {
	s, err := server.Launch(ctx, cfg)
	if interrupted(ctx, err) {
		return nil
	} else if err != nil {
		return err
	}
	ready := "archive ready in " + s.Dir()
	if remote := s.ControlChannel(); remote != "" {
		ready += ", and for remote clients on " + remote
	}
	fmt.Fprintln(out, printable(ready))
	select {
	case <-ctx.Done():
	case <-s.Done():
	}
	return s.Close()
}
