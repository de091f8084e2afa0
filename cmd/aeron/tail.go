package main

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/monitor"
)

// tailFormats print one message each.
var tailFormats = map[string]func(io.Writer, *monitor.Message) error{
	"text": func(w io.Writer, m *monitor.Message) error {
		_, err := fmt.Fprintln(w, printable(string(m.Data)))
		return err
	},
	"hex": func(w io.Writer, m *monitor.Message) error {
		_, err := fmt.Fprintf(w, "session %d, position %d, %d bytes\n%s", m.SessionID, m.Position, len(m.Data), hex.Dump(m.Data))
		return err
	},
	"json": func(w io.Writer, m *monitor.Message) error {
		line := tailLine{SessionID: m.SessionID, Position: m.Position, ReservedValue: m.ReservedValue, Length: len(m.Data)}
		if utf8.Valid(m.Data) {
			line.Text = new(string(m.Data))
		} else {
			line.Base64 = m.Data
		}
		return writeJSON(w, line)
	},
}

type tailLine struct {
	SessionID     int32   `json:"session_id"`
	Position      int64   `json:"position"`
	ReservedValue int64   `json:"reserved_value"`
	Length        int     `json:"length"`
	Text          *string `json:"text,omitempty"`
	Base64        []byte  `json:"base64,omitempty"`
}

func newTailCommand(g *globals) *cobra.Command {
	var (
		source streamFlags
		format string
		count  int64
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Show a stream's messages without slowing it",
		Long: `Show a stream's messages, reassembled, with control characters escaped.

Tail is not a subscriber. It copies what passes between others, so no publisher connects to it or waits for it.
What it is too slow for, it skips, and says so on standard error. To receive a stream, use aeron sub.
A UDP channel shows what this driver receives. To see what it sends, put aeron-spy: before the publication's channel.`,
		GroupID: groupObserve,
		Example: `  aeron tail --stream 1001
  aeron tail --channel 'aeron-spy:aeron:udp?endpoint=localhost:40123' --stream 1001 --format hex
  aeron tail --stream 1001 --json --count 10`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				format = "json"
			}
			show, ok := tailFormats[strings.ToLower(strings.TrimSpace(format))]
			if !ok {
				return usagef("--format takes text, hex or json, not %q", format)
			}
			if err := checkCount(cmd, count); err != nil {
				return err
			}
			if _, err := aeron.ParseChannelURI(source.channel); err != nil {
				return usageError{err}
			}
			m := monitor.New(g.dir)
			if err := awaitDriver(cmd.Context(), m); err != nil {
				return err
			}
			follower, err := m.Follow(source.channel, source.stream)
			if err != nil {
				return err
			}
			// A write to standard output cannot be cancelled, so one that is blocked is left running.
			done := make(chan error, 1)
			go func() { done <- errors.Join(tail(cmd, follower, count, show), follower.Close()) }()
			select {
			case err = <-done:
			case <-cmd.Context().Done():
				select {
				case err = <-done:
				case <-time.After(time.Second):
				}
			}
			return err
		},
	}
	source.registerStream(cmd)
	cmd.Flags().VarP(newDecimal(&count, 0), "count", "n", "exit after `n` messages")
	cmd.Flags().StringVar(&format, "format", "text", "text, hex or json")
	cmd.Flags().BoolVar(&asJSON, "json", false, "the same as --format json")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"text", "hex", "json"}, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

const (
	// tailPeriod is how long tail sleeps when it finds nothing.
	tailPeriod = time.Millisecond
	// counterReuse is how long a driver keeps the counters of a session that has ended.
	counterReuse = time.Second
)

// tail shows count messages, or with 0 all until it is interrupted.
func tail(cmd *cobra.Command, follower *monitor.Follower, count int64, show func(io.Writer, *monitor.Message) error) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	note := func(format string, args ...any) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", cmd.CommandPath(), fmt.Sprintf(format, args...))
	}
	note("following; sessions so far: %d", follower.Sessions())
	var (
		shown    int64
		skipped  bool
		writeErr error
	)
	finished := func() bool { return writeErr != nil || count != 0 && shown == count }
	handle := func(m monitor.Message) {
		switch {
		case finished():
		case m.Skipped == 0:
			shown, writeErr = shown+1, show(out, &m)
		default:
			skipped, writeErr = true, out.Flush()
			note("skipped %d bytes of session %d, up to position %d", m.Skipped, m.SessionID, m.Position)
		}
	}
	for !finished() && cmd.Context().Err() == nil {
		start := time.Now()
		n, err := follower.Poll(handle)
		if writeErr = cmp.Or(writeErr, out.Flush()); err != nil {
			return err
		}
		if skipped {
			// It cannot keep up, and printing flat out would only take a core from the stream.
			skipped = false
			time.Sleep(10 * tailPeriod)
		} else if n == 0 {
			time.Sleep(tailPeriod)
		}
		if took := time.Since(start); took > counterReuse {
			note("held up for %v; a session that began and ended meanwhile may have gone unseen", took.Round(time.Second))
		}
	}
	return writeErr
}
