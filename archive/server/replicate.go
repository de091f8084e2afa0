package server

import (
	"errors"

	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server/internal/control"
)

func (s *Server) replicate(control.Request) error {
	return errors.New("this archive cannot replicate")
}

func (s *Server) stopReplication(r control.Request) error {
	return control.Refusal(archive.CodeUnknownReplication, "unknown replication id %d", r.ID)
}
