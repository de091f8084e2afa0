package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
)

// replayer is the command "aeron archive replay".
type replayer struct {
	cmd           *cobra.Command
	archive       archiveFlags
	format        streamFlags
	from, to      int64
	count         int64
	follow, quiet bool
	written       atomic.Int64 // the position after the last whole message on standard output
	failed        chan error   // the archive's reason for ending the replay early
}

func newReplayCommand(g *globals) *cobra.Command {
	r := replayer{failed: make(chan error, 1)}
	r.cmd = &cobra.Command{
		Use:   "replay ID",
		Short: "Write a recording to standard output, a message per line",
		Long: `Write a recording to standard output, a message per line, with progress on standard error.

It ends at what was recorded when it began, or with --follow when the recording stops. The last line of progress
gives the position reached, for a later --from. If it cannot write all that was asked for, it exits with status 1.
On a terminal, control characters are escaped.`,
		Example: `  aeron archive replay 0
  aeron archive replay 0 --from 4096 --follow
  aeron archive replay 3 --framed | aeron pub --framed --stream 8`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give the id of one recording: see aeron archive list")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := parseRecordingID(args[0])
			if err = cmp.Or(err, checkCount(cmd, r.count)); err != nil {
				return err
			}
			r.archive.cfg.OnError = func(e *archive.Error) {
				select {
				case r.failed <- e:
				default:
				}
			}
			return r.archive.withArchive(cmd, g, func(c *archive.Client) error { return r.run(cmd.Context(), c, id) })
		},
	}
	flags := r.cmd.Flags()
	flags.Var(newDecimal(&r.from, 0), "from", "start at this `position` (default the recording's start)")
	flags.Var(newDecimal(&r.to, 0), "to", "end at this `position`")
	flags.BoolVarP(&r.follow, "follow", "f", false, "carry on until the recording stops")
	flags.VarP(newDecimal(&r.count, 0), "count", "n", "exit after this `number` of messages")
	r.format.registerFormat(r.cmd)
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "show no progress")
	r.archive.register(r.cmd)
	r.cmd.MarkFlagsMutuallyExclusive("to", "follow")
	return r.cmd
}

func (r *replayer) run(ctx context.Context, c *archive.Client, id int64) error {
	recording, err := c.Recording(ctx, id)
	if err != nil {
		return err
	}
	if err := r.chooseRange(ctx, c, recording); err != nil {
		return err
	}
	r.written.Store(r.from)
	cfg := archive.ReplayConfig{RecordingID: id, Position: r.from, Length: r.to - r.from, Channel: r.archive.cfg.ResponseChannel}
	if r.follow = r.follow && recording.Active(); r.follow {
		cfg.Length = 0
	} else if cfg.Length == 0 {
		r.startProgress()()
		return nil
	}
	replay, err := c.Replay(ctx, cfg)
	if err != nil {
		return r.explain(c, err)
	}
	defer replay.Close()
	return r.copy(ctx, c, replay)
}

// chooseRange fills in the positions that were not given, and checks those that were.
func (r *replayer) chooseRange(ctx context.Context, c *archive.Client, recording archive.Recording) error {
	end, err := recordedPosition(ctx, c, recording)
	if err != nil {
		return err
	}
	if !r.cmd.Flags().Changed("from") {
		r.from = recording.StartPosition
	}
	if !r.cmd.Flags().Changed("to") {
		r.to = end
	}
	switch {
	case min(r.from, r.to) < recording.StartPosition || max(r.from, r.to) > end:
		return fmt.Errorf("cannot replay from %d to %d: recording %d holds the positions from %d to %d", r.from, r.to, recording.ID, recording.StartPosition, end)
	case r.from > r.to:
		return usagef("--from is %d, which is after --to at %d", r.from, r.to)
	}
	return nil
}

// copy writes the replay's messages, and fails unless it has reached the end or --count.
func (r *replayer) copy(ctx context.Context, c *archive.Client, replay *archive.Replay) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-replay.Done():
			stop()
		case <-reading.Done():
		}
	}()
	finish := r.startProgress()
	err := copyStream(reading, r.cmd, replay.Subscription, &r.format, r.count, true, &r.written)
	finish()
	image := replay.Image()
	switch reached := r.written.Load(); {
	case err != nil:
		return r.explain(c, err)
	case !r.follow && image.Position() >= r.to, reading.Err() == nil, r.follow && ctx.Err() != nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted at position %d of %d", reached, r.to)
	case r.follow && image.Reason() == aeron.ImageEndOfStream:
		return nil
	default:
		return r.explain(c, fmt.Errorf("the replay was cut short at position %d: %v", reached, image.Reason()))
	}
}

// explain adds the archive's reason to err. That travels on another stream, so it may come a little later.
func (r *replayer) explain(c *archive.Client, err error) error {
	if errors.As(err, new(*archive.Error)) {
		return err
	}
	select {
	case reason := <-r.failed:
		return errors.Join(reason, err)
	case <-c.Done():
		return errors.Join(c.Err(), err)
	case <-time.After(time.Second):
		return err
	}
}

// startProgress reports on standard error each second until finish is called, and once more then.
func (r *replayer) startProgress() (finish func()) {
	if r.quiet {
		return func() {}
	}
	w := r.cmd.ErrOrStderr()
	_, redraw := terminal(w)
	_, shared := terminal(r.cmd.OutOrStdout())
	lineEnd := "\n"
	if redraw {
		lineEnd = eraseBelow + "\r"
	}
	ctx, stop := context.WithCancel(context.Background())
	var reporting sync.WaitGroup
	reporting.Go(func() {
		// Where the messages go to the same terminal, they are the progress.
		for last := r.from; (!redraw || !shared) && pause(ctx, time.Second); {
			if now := r.written.Load(); now != last && (r.follow || now < r.to) {
				last = now
				r.printProgress(w, now, lineEnd)
			}
		}
	})
	return func() {
		stop()
		reporting.Wait()
		if redraw {
			fmt.Fprint(w, eraseBelow)
		}
		r.printProgress(w, r.written.Load(), "\n")
	}
}

func (r *replayer) printProgress(w io.Writer, position int64, lineEnd string) {
	amount := byteSize(position - r.from)
	if total := r.to - r.from; !r.follow && total > 0 {
		amount += fmt.Sprintf(" of %s (%d%%)", byteSize(total), min(100*(position-r.from)/total, 100))
	}
	fmt.Fprintf(w, "replayed %s, to position %d%s", amount, position, lineEnd)
}
