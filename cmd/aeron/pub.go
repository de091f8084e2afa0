package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron"
)

func newPubCommand(g *globals) *cobra.Command {
	var f streamFlags
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "pub",
		Short: "Publish standard input, a message per line",
		Long: `Publish standard input, a message per line. Only the line feed is left out, so "aeron sub" gives back the same bytes.

It waits for a subscriber, and for another if all of them leave. It exits once the subscribers have everything,
and fails if the last one has left without it. If it is interrupted or meets bad input, subscribers get the messages
before that point and are told that the stream was cut short.`,
		GroupID: groupRun,
		Example: `  echo hello | aeron pub
  tail -f app.log | aeron pub --channel 'aeron:udp?endpoint=loghost:40123' --stream 7
  aeron pub --binary < backup.tar`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			client, err := f.connect(cmd, g)
			if err != nil {
				return err
			}
			defer client.Close()
			pub, err := client.AddExclusivePublication(ctx, f.channel, f.stream)
			if err != nil {
				return err
			}
			if err = awaitSubscriber(cmd, pub, timeout); err == nil {
				err = publish(ctx, pub, interruptibleReader{ctx, client, cmd.InOrStdin()}, &f)
				if interrupted(ctx, err) {
					err = errors.New("interrupted before all the input was delivered")
				}
			}
			if err != nil {
				abort(cmd, pub)
			}
			return err
		},
	}
	f.register(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "fail if no subscriber comes in this time, such as 10s (default: wait for ever)")
	return cmd
}

// abort tells the subscribers that the stream is incomplete.
func abort(cmd *cobra.Command, pub *aeron.ExclusivePublication) {
	// Only upstream's driver needs the time: it drops what the subscribers have not got by then.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), 10*time.Second)
	defer cancel()
	if err := pub.Abort(ctx); errors.Is(err, errors.ErrUnsupported) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: subscribers will see a clean end: %s\n", cmd.CommandPath(), explain(err))
	}
}

// interruptibleReader reads until ctx ends or the client stops. A read of standard input
// cannot be cancelled, so after such an error it is left running, and still owns its buffer.
type interruptibleReader struct {
	ctx    context.Context
	client *aeron.Client
	in     io.Reader
}

func (r interruptibleReader) Read(b []byte) (int, error) {
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = r.in.Read(b)
		done <- err
	}()
	select {
	case err := <-done:
		// Ctrl-C also ends the program that feeds a pipe, and that is not the end of its data.
		return n, cmp.Or(r.ctx.Err(), err)
	case <-r.client.Done():
		return 0, r.client.Err()
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}

// awaitSubscriber waits for a connection, and says why if it is slow to come.
func awaitSubscriber(cmd *cobra.Command, pub *aeron.ExclusivePublication, timeout time.Duration) error {
	const patience = 3 * time.Second
	ctx := cmd.Context()
	if timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := pub.WaitConnected(brief)
	if interrupted(brief, err) && ctx.Err() == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: still waiting: %s\n", cmd.CommandPath(), whyUnconnected(brief, err))
		err = pub.WaitConnected(ctx)
	}
	switch {
	case interrupted(cmd.Context(), err):
		return errors.New("interrupted before a subscriber came")
	case interrupted(ctx, err):
		return fmt.Errorf("gave up after %v: %s", timeout, whyUnconnected(ctx, err))
	}
	return err
}

// whyUnconnected returns the reason in the error of a WaitConnected that ctx ended.
func whyUnconnected(ctx context.Context, err error) string {
	return strings.TrimPrefix(explain(err), ctx.Err().Error()+": aeron: ")
}

// publish sends all of in, and waits for its delivery. It stops at a fault in the
// input, having sent the messages before it.
func publish(ctx context.Context, pub *aeron.ExclusivePublication, in io.Reader, f *streamFlags) error {
	const readLength = 64 << 10
	limits := messageLimits{pub.MaxPayloadLength(), pub.MaxMessageLength()}
	var (
		input          []byte
		batch          [][]byte
		sent           int
		readErr, fault error
	)
	for readErr == nil && fault == nil {
		seen := len(input)
		input = slices.Grow(input, readLength)
		var n int
		n, readErr = in.Read(input[seen:cap(input)])
		input = input[:seen+n]

		rest := input
		for batch = batch[:0]; ; seen = 0 {
			var msg []byte
			if msg, n, fault = f.cut(rest, seen, readErr == io.EOF, limits); n == 0 {
				break
			}
			batch, rest = append(batch, msg), rest[n:]
		}
		if err := sendAll(ctx, pub, batch); err != nil {
			return err
		}
		if sent += len(batch); len(batch) > 0 {
			input = append(input[:0], rest...)
		}
	}
	if fault != nil {
		return fmt.Errorf("message %d: %w", sent+1, fault)
	}
	if readErr != io.EOF {
		return readErr
	}
	return pub.Flush(ctx)
}

func sendAll(ctx context.Context, pub *aeron.ExclusivePublication, msgs [][]byte) error {
	for len(msgs) > 0 {
		n, _, err := pub.OfferBatch(msgs)
		if aeron.Retryable(err) {
			n = 1
			_, err = pub.Send(ctx, msgs[0])
		}
		if err != nil {
			return err
		}
		msgs = msgs[n:]
	}
	return nil
}
