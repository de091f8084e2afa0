// Package settings holds the values that go into a driver.Config.
package settings

import "github.com/aeron/aeron/internal/settings"

// The configuration and the types of its fields.
type (
	Config        = settings.Config
	Resolved      = settings.Resolved
	ThreadingMode = settings.ThreadingMode
	Idle          = settings.Idle
	PortRange     = settings.PortRange
	RandomLoss    = settings.RandomLoss
	FixedLoss     = settings.FixedLoss
	MultiGapLoss  = settings.MultiGapLoss
)

// The threading modes, and a true zero.
const (
	Dedicated     = settings.Dedicated
	SharedNetwork = settings.SharedNetwork
	Shared        = settings.Shared
	Invoker       = settings.Invoker
	Zero          = settings.Zero
)

// Upstream returns a Config with upstream's defaults where ours differ.
func Upstream() Config { return settings.Upstream() }

// Resolve fills in the defaults of cfg and checks it.
func Resolve(cfg Config) (*Resolved, error) { return settings.Resolve(cfg) }
