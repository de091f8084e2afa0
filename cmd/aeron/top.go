package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/aeron/aeron/monitor"
)

const (
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l" // a screen of its own, without the cursor or line wrapping
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	eraseLine   = "\x1b[2K"
)

func newTopCommand(g *globals) *cobra.Command {
	var (
		sampler  streamSampler
		interval time.Duration
	)
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Watch the streams live, with the history of their rates",
		Long: `Watch the streams live, with the history of their rates.

Keys: up and down (or k and j) select a stream, whose details show below; s changes the order; q quits.`,
		GroupID: groupObserve,
		Example: `  aeron top
  aeron top --channel 40123 --interval 250ms`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if interval <= 0 {
				return usagef("--interval must be positive, not %v", interval)
			}
			in, inOK := terminal(cmd.InOrStdin())
			out, outOK := terminal(cmd.OutOrStdout())
			if !inOK || !outOK {
				return usagef("this needs a terminal; without one, use aeron streams --watch")
			}
			saved, err := term.MakeRaw(in)
			if err != nil {
				return err
			}
			sampler.monitor = monitor.New(g.dir)
			err = runTop(cmd.Context(), &sampler, interval, readKeys(cmd.InOrStdin()), cmd.OutOrStdout(), out)
			return errors.Join(err, term.Restore(in, saved))
		},
	}
	sampler.filter.addFlags(cmd)
	cmd.Flags().DurationVar(&interval, "interval", time.Second, "time between samples")
	return cmd
}

// readKeys sends the bytes that are typed. An arrow key ends in one of the capitals A to D.
func readKeys(in io.Reader) <-chan byte {
	keys := make(chan byte)
	go func() {
		defer close(keys)
		for r := bufio.NewReader(in); ; {
			key, err := r.ReadByte()
			if err != nil {
				return
			}
			keys <- key
		}
	}()
	return keys
}

func runTop(ctx context.Context, sampler *streamSampler, interval time.Duration, keys <-chan byte, w io.Writer, fd int) error {
	if _, err := io.WriteString(w, enterScreen); err != nil {
		return err
	}
	defer io.WriteString(w, leaveScreen) //nolint:errcheck // nothing more can be done for the terminal

	var view topView
	view.update(sampler.next())
	samples, resizes := time.Tick(interval), time.Tick(200*time.Millisecond)
	drawnWidth, drawnHeight := 0, 0
	for changed := true; ; {
		width, height, err := term.GetSize(fd)
		if err != nil {
			return err
		}
		if changed || width != drawnWidth || height != drawnHeight {
			screen := cursorHome + eraseLine + strings.Join(view.render(width, height), "\r\n"+eraseLine)
			if _, err := io.WriteString(w, screen); err != nil {
				return err
			}
		}
		drawnWidth, drawnHeight, changed = width, height, true
		select {
		case <-ctx.Done():
			return nil
		case <-resizes:
			changed = false
		case <-samples:
			view.update(sampler.next())
		case key, open := <-keys:
			if !open || !view.press(key) {
				return nil
			}
		}
	}
}
