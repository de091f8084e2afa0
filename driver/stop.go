package driver

import (
	"cmp"
	"errors"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/cnc"
)

// RequestStop asks the driver in dir, or in the default directory, to shut down. It may be this module's driver or
// upstream's. The driver shows token to its validator (see Config.Terminate) and does not say if that refuses.
func RequestStop(dir string, token []byte) error {
	dir = cmp.Or(dir, cnc.DefaultDir())
	f, err := cnc.Open(dir, true)
	if err != nil {
		return err
	}
	if err := errors.Join(f.Terminate(token), f.Mapping.Unmap()); err != nil {
		return err
	}
	if board, err := bell.Open(dir); err == nil { // a driver without bells polls
		board.Ring(bell.Conductor, bell.Mail)
		board.Close()
	}
	return nil
}
