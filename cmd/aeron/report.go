package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/aeron/aeron/monitor"
)

// report is what a reporting command found. Its JSON encoding is the output of --json.
type report interface {
	print(w io.Writer)
}

// reporter runs a reporting command, once or until it is interrupted.
type reporter struct {
	json, watch bool
	interval    time.Duration
}

func (r *reporter) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&r.json, "json", false, "print JSON, one line for each report")
	cmd.Flags().BoolVarP(&r.watch, "watch", "w", false, "report again and again, until interrupted")
	cmd.Flags().DurationVar(&r.interval, "interval", time.Second, "time between reports with --watch")
}

// run prints what read returns. For a dead driver, read returns both a report of what it left and an error.
func (r *reporter) run(cmd *cobra.Command, read func() (report, error)) error {
	if r.interval <= 0 {
		return usagef("--interval must be positive, not %v", r.interval)
	}
	_, redraw := terminal(cmd.OutOrStdout())
	for {
		found, readErr := read()
		if r.watch && redraw && !r.json {
			fmt.Fprint(cmd.OutOrStdout(), cursorHome+eraseBelow)
		}
		if found != nil {
			if err := r.write(cmd.OutOrStdout(), found); err != nil {
				return err
			}
		}
		if !r.watch || readErr != nil && !errors.Is(readErr, monitor.ErrNoDriver) {
			return readErr
		}
		if readErr != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), printable(readErr.Error()))
		}
		if !pause(cmd.Context(), r.interval) {
			return nil
		}
	}
}

func (r *reporter) write(out io.Writer, found report) error {
	w := bufio.NewWriter(out)
	if !r.json {
		found.print(w)
	} else if err := writeJSON(w, found); err != nil {
		return err
	}
	return w.Flush()
}

// writeJSON writes one line. It also escapes the control characters that JSON allows raw and terminals obey.
func writeJSON(w io.Writer, v any) error {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	for rest := b.String(); ; {
		i := strings.IndexFunc(rest, func(r rune) bool { return r > '~' && r <= 0xffff && !strconv.IsGraphic(r) })
		if i < 0 {
			_, err := io.WriteString(w, rest)
			return err
		}
		r := []rune(rest[i:min(i+3, len(rest))])[0]
		if _, err := fmt.Fprintf(w, `%s\u%04x`, rest[:i], r); err != nil {
			return err
		}
		rest = rest[i+len(string(r)):]
	}
}

// pause waits for d, and reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Terminal control sequences.
const (
	cursorHome = "\x1b[H"
	eraseBelow = "\x1b[J"
)

// terminal returns the descriptor of a stream that is a terminal.
func terminal(stream any) (fd int, ok bool) {
	f, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(f.Fd()), term.IsTerminal(int(f.Fd()))
}

func describeDriver(d monitor.Driver) string {
	text := fmt.Sprintf("%s: driver %s, pid %d, version %s", d.Dir, d.State, d.PID, d.Version)
	if d.State != monitor.Stopped {
		text += fmt.Sprintf(", heartbeat %v ago", d.HeartbeatAge.Round(time.Millisecond))
	}
	return printable(text)
}

// streamFilter selects by the flags --stream, --session and --channel.
type streamFilter struct {
	stream, session int32
	channel         string
	given           func(flag string) bool
}

func (f *streamFilter) addFlags(cmd *cobra.Command) {
	f.given = cmd.Flags().Changed
	cmd.Flags().VarP(newDecimal(&f.stream, 0), "stream", "s", "only this stream `id`")
	cmd.Flags().Var(newDecimal(&f.session, 0), "session", "only this session `id`")
	cmd.Flags().StringVarP(&f.channel, "channel", "c", "", "only channels that contain this `text`")
}

// match takes a nil key for something that belongs to no stream.
func (f *streamFilter) match(key *monitor.StreamKey, channel string) bool {
	if f.given("stream") && (key == nil || key.StreamID != f.stream) ||
		f.given("session") && (key == nil || key.SessionID != f.session) {
		return false
	}
	return containsFold(channel, strings.TrimSpace(f.channel))
}

func containsFold(s, part string) bool {
	return part == "" || strings.Contains(strings.ToLower(s), strings.ToLower(part))
}
