package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/internal/units"
	"github.com/aeron/aeron/monitor"
)

func newArchiveCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "archive",
		Short:   "Record streams to disk, and replay them",
		GroupID: groupRun,
		Example: `  aeron archive serve --embed-driver --archive-dir history &
  aeron archive record --stream 7
  seq 3 | aeron pub --stream 7
  aeron archive list
  aeron archive replay 0`,
		Args: cobra.NoArgs, // with RunE, this makes an unknown subcommand an error
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newServeCommand(), newRecordCommand(g), newListCommand(g), newReplayCommand(g), newVerifyCommand())
	return cmd
}

// archiveFlags say how to reach an archive.
type archiveFlags struct {
	cfg             archive.Config
	credentialsFile string
}

func (f *archiveFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.cfg.RequestChannel, "control-channel", "aeron:ipc", "the `URI` that the archive listens on")
	flags.Var(newDecimal(&f.cfg.RequestStreamID, 10), "control-stream-id", "the stream `id` that it listens on")
	flags.StringVar(&f.cfg.ResponseChannel, "response-channel", "", "the `URI` that it answers and replays to (default aeron:ipc, or a free port of this host)")
	flags.StringVar(&f.credentialsFile, "credentials-file", "", "log in with the contents of this `file`, less a final line break")
	flags.DurationVar(&f.cfg.Timeout, "timeout", 10*time.Second, "how long to wait for each answer")
}

// withArchive connects to the driver and the archive, and calls use.
func (f *archiveFlags) withArchive(cmd *cobra.Command, g *globals, use func(*archive.Client) error) error {
	control, err := aeron.ParseChannelURI(f.cfg.RequestChannel)
	if err != nil {
		return usagef("--control-channel: %w", err)
	}
	if cmd.Flags().Changed("credentials-file") {
		text, err := os.ReadFile(f.credentialsFile)
		if err != nil {
			return usagef("--credentials-file: %w", err)
		}
		f.cfg.Credentials = []byte(strings.TrimSuffix(strings.TrimSuffix(string(text), "\n"), "\r"))
	}
	f.cfg.ClientName, f.cfg.Logger = cmd.CommandPath(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))

	ctx := cmd.Context()
	client, err := connect(ctx, aeron.Config{Dir: g.dir, ClientName: f.cfg.ClientName, Logger: f.cfg.Logger})
	if err != nil {
		return err
	}
	defer client.Close()
	if control.Media() == "ipc" {
		patience := startupGrace
		if cmd.Flags().Changed("timeout") {
			patience = f.cfg.Timeout
		}
		if err := awaitArchive(ctx, monitor.New(g.dir), patience); err != nil {
			return err
		}
	}
	session, err := archive.Connect(ctx, client, f.cfg)
	if err != nil {
		return err
	}
	defer session.Close()
	return use(session)
}

// awaitArchive fails unless an archive uses the driver within patience.
func awaitArchive(ctx context.Context, m *monitor.Monitor, patience time.Duration) error {
	for deadline := time.Now().Add(patience); ; {
		s, err := m.Snapshot()
		if err != nil || len(s.Archives()) > 0 {
			return err
		}
		if time.Now().After(deadline) || !pause(ctx, 10*time.Millisecond) {
			return fmt.Errorf("no archive uses the driver in %s: run aeron archive serve, or name a remote one with --control-channel", m.Dir())
		}
	}
}

func parseRecordingID(text string) (int64, error) {
	id, err := units.ParseInt(text)
	if err != nil || id < 0 {
		return 0, usagef("%q is not a recording's id, which is a number from 0 up: see aeron archive list", text)
	}
	return id, nil
}
