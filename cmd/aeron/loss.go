package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/monitor"
)

type lossReport struct {
	Driver monitor.Driver `json:"driver"`
	Loss   []monitor.Loss `json:"loss"`
}

func (r lossReport) print(w io.Writer) {
	if len(r.Loss) == 0 {
		fmt.Fprintln(w, "no loss")
		return
	}
	t := table{columns: []column{
		{"STREAM", true}, {"SESSION", true}, {"GAPS", true}, {"BYTES", true},
		{"FIRST", false}, {"LAST", false}, {"SOURCE", false}, {"CHANNEL", false},
	}}
	for _, l := range r.Loss {
		t.add(itoa(l.StreamID), itoa(l.SessionID), grouped(l.Gaps), grouped(l.Bytes), timestamp(l.First), timestamp(l.Last), l.Source, l.Channel)
	}
	t.print(w)
}

func newLossCommand(g *globals) *cobra.Command {
	var (
		out     reporter
		streams streamFilter
		since   time.Duration
	)
	cmd := &cobra.Command{
		Use:     "loss",
		Short:   "List the gaps seen in received streams",
		Long:    "List the gaps seen in received streams. A gap counts even if it was repaired, as on a reliable stream it normally is.",
		GroupID: groupObserve,
		Example: `  aeron loss
  aeron loss --stream 1001 --since 5m --watch`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			m := monitor.New(g.dir)
			return out.run(cmd, func() (report, error) {
				d, list, err := readWithDriver(m, m.Loss, func(l monitor.Loss) bool {
					return within(l.Last, since) && streams.match(&l.StreamKey, l.Channel)
				})
				if list == nil {
					return nil, err
				}
				return lossReport{d, list}, err
			})
		},
	}
	out.addFlags(cmd)
	streams.addFlags(cmd)
	cmd.Flags().DurationVar(&since, "since", 0, "only streams with a gap in this much time up to now")
	return cmd
}
