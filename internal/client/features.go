package client

import (
	"errors"
	"fmt"

	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
)

// Feature is something that older drivers lack. They give no usable answer to a
// command that they do not know, so it must not be sent.
type Feature struct {
	name  string
	minor int64 // the x of the first upstream release 1.x that has it
}

// Features that are not a command of their own.
var (
	Revoke    = Feature{"revoking a publication", 48}
	RejectIPC = Feature{"rejecting an IPC image", 48}
)

var commandFeatures = map[command.Type]Feature{
	command.AddStaticCounter:      {"a static counter", 45},
	command.RejectImage:           {"rejecting an image", 47},
	command.RemoveDestinationByID: {"removing a destination by id", 47},
	command.NextSessionID:         {"asking for the next session id", 49},
}

// supports returns an error if the driver lacks a command.
func (c *Conductor) supports(t command.Type) error { return c.Has(commandFeatures[t]) }

// Has returns an error that wraps errors.ErrUnsupported if the driver lacks f.
func (c *Conductor) Has(f Feature) error {
	if f.minor == 0 {
		return nil
	}
	release, _ := c.file.Counters.SystemValue(counters.SoftwareVersion)
	if release >= 1<<16|f.minor<<8 {
		return nil
	}
	return fmt.Errorf("%w: %s needs a driver of release 1.%d or later, and this one is %s",
		errors.ErrUnsupported, f.name, f.minor, cnc.FormatVersion(int32(release)))
}
