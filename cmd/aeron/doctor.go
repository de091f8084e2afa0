package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/monitor"
)

type doctorReport struct {
	Findings []monitor.Finding `json:"findings"`
}

func (r doctorReport) print(w io.Writer) {
	for _, f := range r.Findings {
		fmt.Fprintf(w, "%-8s %-12s %s\n", f.Severity, f.Check, printable(f.Detail))
		if f.Remedy != "" {
			fmt.Fprintf(w, "%-8s %-12s remedy: %s\n", "", "", printable(f.Remedy))
		}
	}
}

func newDoctorCommand(g *globals) *cobra.Command {
	var out reporter
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say why messages do not flow, and what to do about it",
		Long: `Check the driver, its free space, the socket buffer limits, recent errors and loss, and every publication,
subscription, archive and cluster node.

The exit code is 3 if no driver is running, 1 if there is another problem, and 0 if there are at most warnings.`,
		GroupID: groupObserve,
		Example: `  aeron doctor
  aeron doctor --json | jq '.findings[] | select(.severity != "ok")'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			m := monitor.New(g.dir)
			findings := m.Diagnose()
			if err := out.write(cmd.OutOrStdout(), doctorReport{findings}); err != nil {
				return err
			}
			if _, err := runningDriver(m); err != nil {
				return err
			}
			problems := 0
			for _, f := range findings {
				if f.Severity == monitor.Problem {
					problems++
				}
			}
			if problems > 0 {
				return fmt.Errorf("problems found: %d", problems)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&out.json, "json", false, "print JSON")
	return cmd
}
