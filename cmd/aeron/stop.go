package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/monitor"
)

func newStopCommand(g *globals) *cobra.Command {
	var (
		token   string
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Ask the driver to shut down, and wait until it has",
		Long: `Ask the driver to shut down, and wait until it has.

The driver's termination validator decides. That of aeron driver allows it; embedded drivers, aeronmd and
upstream's drivers refuse unless they are configured otherwise.`,
		GroupID: groupRun,
		Example: `  aeron stop
  aeron stop --dir /dev/shm/aeron-app --timeout 30s`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			m := monitor.New(g.dir)
			asked, err := runningDriver(m)
			if err != nil {
				return err
			}
			if err := driver.RequestStop(m.Dir(), []byte(token)); err != nil {
				return err
			}
			for deadline := time.Now().Add(timeout); pause(cmd.Context(), 10*time.Millisecond); {
				switch d, err := m.Driver(); {
				case errors.Is(err, monitor.ErrNoDriver): // it removed its files
					return nil
				case err != nil:
					return err
				case d.State == monitor.Stopped || d.State == monitor.Dead || !d.Started.Equal(asked.Started):
					return nil
				case time.Now().After(deadline):
					return fmt.Errorf("pid %d has not stopped after %v: it is still draining, or its validator refused "+
						"(see aeron.driver.termination.validator); SIGTERM needs no consent", asked.PID, timeout)
				}
			}
			return errors.New("interrupted before the driver had stopped")
		},
	}
	cmd.Flags().StringVar(&token, "token", "", "the `text` to show to the driver's validator")
	cmd.Flags().DurationVar(&timeout, "timeout", 15*time.Second, "how long to wait")
	return cmd
}
