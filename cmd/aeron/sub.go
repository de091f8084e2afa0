package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron"
)

// errStreamEnded is the cause with which --until-end stops receiving.
var errStreamEnded = errors.New("the stream has ended")

func newSubCommand(g *globals) *cobra.Command {
	var f streamFlags
	var count int64
	var untilEnd bool
	cmd := &cobra.Command{
		Use:   "sub",
		Short: "Write a stream to standard output, a message per line",
		Long: `Write a stream to standard output, a message per line, until interrupted.

If it misses data it says so on standard error, carries on, and exits with status 1.
On a terminal, control characters are escaped.`,
		GroupID: groupRun,
		Example: `  aeron sub
  aeron sub --channel 'aeron:udp?endpoint=:40123' --stream 7 --count 100
  aeron sub --binary --until-end > backup.tar`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkCount(cmd, count); err != nil {
				return err
			}
			client, err := f.connect(cmd, g)
			if err != nil {
				return err
			}
			defer client.Close()
			ctx, end := context.WithCancelCause(cmd.Context())
			defer end(nil)
			var cfg aeron.SubscriptionConfig
			if untilEnd {
				cfg.OnUnavailableImage = func(img *aeron.Image) {
					if img.Reason() != aeron.ImageEndOfStream {
						end(cutShortError{img.Reason()})
					} else if !img.Subscription().IsConnected() {
						end(errStreamEnded)
					}
				}
			}
			sub, err := client.AddSubscriptionWith(cmd.Context(), f.channel, f.stream, cfg)
			if err != nil {
				return err
			}
			return copyStream(ctx, cmd, sub, &f, count, untilEnd, new(atomic.Int64))
		},
	}
	f.register(cmd)
	cmd.Flags().VarP(newDecimal(&count, 0), "count", "n", "exit after this `number` of messages")
	cmd.Flags().BoolVar(&untilEnd, "until-end", false, "exit when the last publisher has closed, and fail if any is lost")
	return cmd
}

// cutShortError is the cause with which --until-end fails.
type cutShortError struct{ reason aeron.ImageReason }

func (e cutShortError) Error() string { return "the stream was cut short: " + e.reason.String() }

// copyStream writes messages until ctx ends, or count of them if that is not 0.
// Output is held back only while more messages are ready. written is set to the position after each write.
func copyStream(ctx context.Context, cmd *cobra.Command, sub *aeron.Subscription, f *streamFlags, count int64, untilEnd bool, written *atomic.Int64) error {
	const writeLength = 64 << 10
	out := escapeForTerminal(cmd.OutOrStdout())
	var (
		m           aeron.Message
		output      []byte
		position    int64 // after the last message in output
		missed, err error
	)
	flush := func() error {
		if len(output) == 0 {
			return nil
		}
		_, err := out.Write(output)
		if output = output[:0]; err == nil {
			written.Store(position)
		}
		return err
	}
	for received := int64(0); err == nil && (count == 0 || received < count); {
		var ok bool
		if len(output) < writeLength {
			ok, err = sub.TryReceive(&m)
		}
		if !ok && err == nil {
			if err := flush(); err != nil {
				return err
			}
			err = sub.Receive(ctx, &m)
		}
		if err == nil {
			output, position, received = f.appendMessage(output, m.Data), m.Position, received+1
		} else if gap, isGap := errors.AsType[*aeron.GapError](err); isGap {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s: %v\n", cmd.CommandPath(), gap)
			missed, err = errors.New("some of the stream was missed"), nil
			if untilEnd && gap.Bytes == 0 && !sub.IsConnected() { // a session that came and went unread causes no callback
				err = errors.New("the stream was cut short")
			}
		}
	}
	if interrupted(ctx, err) {
		if err = context.Cause(ctx); !errors.As(err, new(cutShortError)) {
			err = nil
		}
	}
	return errors.Join(err, flush(), missed)
}

// escapeForTerminal keeps what publishers wrote from acting on a terminal.
func escapeForTerminal(w io.Writer) io.Writer {
	if _, ok := terminal(w); ok {
		return escaper{w}
	}
	return w
}

type escaper struct{ w io.Writer }

func (e escaper) Write(b []byte) (int, error) {
	_, err := io.WriteString(e.w, printableLines(string(b)))
	return len(b), err
}
