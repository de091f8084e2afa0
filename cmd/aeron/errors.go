package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/monitor"
)

type errorsReport struct {
	Driver monitor.Driver  `json:"driver,omitzero"` // absent from an archive's log
	Errors []monitor.Error `json:"errors"`
}

func (r errorsReport) print(w io.Writer) {
	for _, e := range r.Errors {
		if e.Count == 1 {
			fmt.Fprintf(w, "once, at %s:\n", timestamp(e.First))
		} else {
			fmt.Fprintf(w, "%d times, from %s to %s:\n", e.Count, timestamp(e.First), timestamp(e.Last))
		}
		fmt.Fprintf(w, "  %s\n\n", strings.ReplaceAll(printableLines(strings.TrimSpace(e.Text)), "\n", "\n  "))
	}
	fmt.Fprintf(w, "distinct errors: %d\n", len(r.Errors))
}

func newErrorsCommand(g *globals) *cobra.Command {
	var (
		out        reporter
		since      time.Duration
		match      string
		archiveDir string
	)
	cmd := &cobra.Command{
		Use:     "errors",
		Short:   "List the distinct errors that the driver, or an archive, has met",
		GroupID: groupObserve,
		Example: `  aeron errors
  aeron errors --since 10m --match "in use"
  aeron errors --archive-dir /var/lib/aeron-archive`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			m := monitor.New(g.dir)
			keep := func(e monitor.Error) bool { return within(e.Last, since) && containsFold(e.Text, match) }
			return out.run(cmd, func() (report, error) {
				if cmd.Flags().Changed("archive-dir") {
					return archiveErrors(archiveDir, keep)
				}
				d, list, err := readWithDriver(m, m.Errors, keep)
				if list == nil {
					return nil, err
				}
				return errorsReport{d, list}, err
			})
		},
	}
	out.addFlags(cmd)
	cmd.Flags().DurationVar(&since, "since", 0, "only errors seen in this much time up to now")
	cmd.Flags().StringVar(&match, "match", "", "only errors that contain this `text`")
	cmd.Flags().StringVar(&archiveDir, "archive-dir", "", "read the log of the archive in this `directory` instead")
	return cmd
}

func archiveErrors(dir string, keep func(monitor.Error) bool) (report, error) {
	list, err := monitor.ArchiveErrors(dir)
	if err != nil && len(list) == 0 {
		return nil, fmt.Errorf("cannot read the log of an archive in %q: %w", dir, err)
	}
	return errorsReport{Errors: slices.DeleteFunc(list, func(e monitor.Error) bool { return !keep(e) })}, err
}

// within applies a --since flag, which is 0 for all time.
func within(t time.Time, since time.Duration) bool { return since == 0 || time.Since(t) <= since }
