package main

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/aeronprom"
)

func newMetricsCommand(g *globals) *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "metrics",
		Short: "Serve any driver's metrics to Prometheus",
		Long: `Serve the metrics of a driver, this program's or upstream's, at /metrics, until interrupted.

It follows the driver through restarts, and reports aeron_up 0 while there is none.`,
		GroupID: groupObserve,
		Example: `  aeron metrics
  aeron metrics --dir /dev/shm/aeron-app --listen :9464`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := listenForMetrics(address)
			if err != nil {
				return err
			}
			stop := serveMetrics(cmd, listener, g.dir)
			defer stop()
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:9464", "the `host:port` to serve on; there is no authentication")
	return cmd
}

func listenForMetrics(address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, usagef("metrics are served on host:port, or on :port for all interfaces; not on %q", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics: %w", err)
	}
	return listener, nil
}

// serveMetrics serves the driver in dir until stop is called.
func serveMetrics(cmd *cobra.Command, listener net.Listener, dir string) (stop func()) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", aeronprom.Handler(dir))
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	fmt.Fprintf(cmd.ErrOrStderr(), "serving metrics at http://%s/metrics\n", listener.Addr())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(listener); err != http.ErrServerClosed {
			fmt.Fprintln(cmd.ErrOrStderr(), "no longer serving metrics:", err)
		}
	}()
	return func() {
		server.Close()
		<-done
	}
}
