package main

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron"
)

// tailFormats print one message each.
var tailFormats = map[string]func(io.Writer, *aeron.Message) error{
	"text": func(w io.Writer, m *aeron.Message) error {
		_, err := fmt.Fprintln(w, printable(string(m.Data)))
		return err
	},
	"hex": func(w io.Writer, m *aeron.Message) error {
		_, err := fmt.Fprintf(w, "session %d, position %d, %d bytes\n%s", m.SessionID, m.Position, len(m.Data), hex.Dump(m.Data))
		return err
	},
	"json": func(w io.Writer, m *aeron.Message) error {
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

When the output cannot keep up, tail drops messages and says so on standard error. To get them all, use aeron sub.
It is a subscriber, though untethered: a publication with no other will connect to it, and what it reads is then gone.
To watch what this driver sends over UDP, put aeron-spy: before the publication's channel.`,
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
			uri, err := aeron.ParseChannelURI(source.channel)
			if err != nil {
				return usageError{err}
			}
			client, err := source.connect(cmd, g)
			if err != nil {
				return err
			}
			defer client.Close()
			sub, err := client.AddSubscription(cmd.Context(), uri.With("tether", false).String(), source.stream)
			if err != nil {
				return err
			}
			return tail(cmd, sub, count, show)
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

// tail shows count messages, or with 0 all until it is interrupted. One goroutine reads and another prints, so that
// the reader never waits for the output.
func tail(cmd *cobra.Command, sub *aeron.Subscription, count int64, show func(io.Writer, *aeron.Message) error) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	queue := newBacklog()
	printed := make(chan error, 1)
	go func() {
		printed <- printBacklog(queue, show, cmd.OutOrStdout(), cmd.ErrOrStderr())
		cancel()
	}()

	err := fillBacklog(ctx, queue, sub, count)
	if interrupted(ctx, err) {
		err = nil
	}
	err = errors.Join(err, sub.Close()) // before waiting for the output
	queue.close()
	select {
	case printErr := <-printed:
		return errors.Join(err, printErr)
	case <-cmd.Context().Done():
	}
	select {
	case <-printed:
	case <-time.After(time.Second): // the output is blocked
	}
	return err
}

func fillBacklog(ctx context.Context, queue *backlog, sub *aeron.Subscription, count int64) error {
	var m aeron.Message
	skipped := 0
	skip := func(_ []byte, h *aeron.Header) {
		if h.Flags()&aeron.FlagBegin != 0 {
			skipped++
		}
	}
	for accepted := int64(0); count == 0 || accepted < count; {
		// Polling copies nothing, so it keeps up with any publisher while the output is behind.
		for queue.full() && ctx.Err() == nil {
			n, err := sub.Poll(skip, 4096)
			queue.drop(skipped)
			if skipped = 0; n == 0 || err != nil {
				break
			}
		}
		err := sub.Receive(ctx, &m)
		gap, missed := errors.AsType[*aeron.GapError](err)
		switch {
		case missed:
			queue.add(tailItem{gap: gap})
		case err != nil:
			return err
		case queue.add(tailItem{Message: m}):
			accepted++
		}
	}
	return nil
}

func printBacklog(queue *backlog, show func(io.Writer, *aeron.Message) error, stdout, stderr io.Writer) error {
	w := bufio.NewWriter(stdout)
	for batch := range queue.batches {
		start := time.Now()
		for i := range batch.items {
			var err error
			if item := &batch.items[i]; item.gap == nil {
				err = show(w, &item.Message)
			} else if err = w.Flush(); err == nil {
				fmt.Fprintln(stderr, item.gap)
			}
			if err != nil {
				return err
			}
		}
		if err := w.Flush(); err != nil {
			return err
		}
		if batch.dropped > 0 {
			fmt.Fprintf(stderr, "aeron tail: dropped %d messages to keep up\n", batch.dropped)
			// Printing flat out would take a core from the stream, and from the reader that must keep up with it.
			time.Sleep(min(10*time.Since(start), 100*time.Millisecond))
		}
	}
	return nil
}
