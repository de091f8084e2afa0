package main

import (
	"bufio"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/monitor"
)

func newInspectCommand() *cobra.Command {
	var (
		asJSON, headerOnly bool
		shown              int32
	)
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show the metadata and frames of a log file",
		Long: `Show the metadata of a log file, and the frames that it still holds.

The logs are in the folders publications and images of the driver's directory. aeron streams --verbose names them.`,
		GroupID: groupObserve,
		Example: `  aeron inspect /dev/shm/aeron-$USER/publications/3.logbuffer
  aeron inspect --bytes 1024 --json copy.logbuffer`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions([]string{"logbuffer"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) error {
			if shown < 0 {
				return usagef("--bytes must not be negative")
			}
			log, err := monitor.ReadLogFile(args[0])
			if err != nil {
				return err
			}
			w := bufio.NewWriter(cmd.OutOrStdout())
			defer w.Flush()
			out := reporter{json: asJSON}
			if err := out.write(w, logReport{log}); err != nil {
				return err
			}
			if headerOnly {
				return w.Flush()
			}
			for frame, err := range log.Frames() {
				if err != nil {
					return err
				}
				frame.Payload = frame.Payload[:min(len(frame.Payload), int(shown))]
				if asJSON {
					err = writeJSON(w, frame)
				} else {
					_, err = fmt.Fprintln(w, describeFrame(frame))
				}
				if err != nil || cmd.Context().Err() != nil {
					return err
				}
			}
			return w.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON: a line for the metadata, then one for each frame")
	cmd.Flags().BoolVar(&headerOnly, "metadata", false, "leave out the frames")
	cmd.Flags().Var(newDecimal(&shown, 32), "bytes", "show at most `n` bytes of each payload")
	return cmd
}

type logReport struct{ *monitor.LogFile }

func (r logReport) print(w io.Writer) {
	field := func(name string, value any) { fmt.Fprintf(w, "%-18s %v\n", name, value) }
	field("registration id", r.RegistrationID)
	field("stream id", r.StreamID)
	field("session id", r.SessionID)
	field("initial term id", r.InitialTermID)
	field("term length", r.TermLength)
	field("mtu", r.MTU)
	field("window", r.Window)
	field("position", r.Position)
	field("active term count", r.ActiveTermCount)
	for i, tail := range r.Tails {
		field("tail "+itoa(i), fmt.Sprintf("term %d, offset %d", tail.TermID, tail.Offset))
	}
	field("connected", r.Connected)
	field("revoked", r.Revoked)
	if r.EndOfStream != nil {
		field("end of stream", *r.EndOfStream)
	}
	if r.Reason != "" {
		field("last reason", r.Reason)
	}
}

func describeFrame(f monitor.Frame) string {
	kind := "middle"
	switch {
	case f.Uncommitted:
		kind = "UNCOMMITTED"
	case f.Padding:
		kind = "padding"
	case f.Begin && f.End:
		kind = "whole"
	case f.Begin:
		kind = "first"
	case f.End:
		kind = "last"
	}
	return fmt.Sprintf("@%d term=%d offset=%d length=%d reserved=%d %s %q", f.Position, f.TermID, f.TermOffset, f.Length, f.ReservedValue, kind, f.Payload)
}
