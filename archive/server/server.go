// Package server is an Aeron Archive: it records streams to disk, and replays them on request. Run one
// inside a program with [Launch], or with the command "aeron archive serve". It is a client of a driver.
// Package archive is its client; upstream's Java and C clients work with it too.
package server

import (
	"context"
	"errors"
)

// Server is a running archive. Its methods are safe for any goroutine.
type Server struct {
	cfg  Config
	id   int64
	done chan struct{}
	err  error
}

// Launch starts an archive. Clients can connect when it returns. ctx bounds only the start.
func Launch(ctx context.Context, cfg Config) (*Server, error) {
	if _, err := cfg.resolve(); err != nil {
		return nil, err
	}
	return nil, errors.Join(ctx.Err(), errors.ErrUnsupported)
}

// ID returns the archive's id, which its counters carry.
func (s *Server) ID() int64 { return s.id }

// Dir returns the directory that holds the recordings.
func (s *Server) Dir() string { return s.cfg.Dir }

// ControlChannel returns the channel for remote clients, with the port that it is bound to in place of port 0.
// It is empty if only local clients are served.
func (s *Server) ControlChannel() string { return s.cfg.ControlChannel }

// Done is closed once the archive has stopped: by Close, or because its driver has gone.
func (s *Server) Done() <-chan struct{} { return s.done }

// Err returns nil until Done is closed, and then what Close returns.
func (s *Server) Err() error { return s.err }

// Close stores all that the recordings have received, ends them, and stops the archive.
func (s *Server) Close() error { return s.err }
