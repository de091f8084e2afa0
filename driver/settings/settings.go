// Package settings gives a [driver.Config] with upstream Aeron's defaults.
package settings

import (
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/settings"
)

// Upstream returns a Config with upstream's defaults where ours differ, as the
// command aeronmd uses them. docs/settings.md lists both.
func Upstream() driver.Config { return settings.Convert[driver.Config](settings.Upstream()) }

// Other names for the types of package driver, which describes them.
type (
	Config        = driver.Config
	ThreadingMode = driver.ThreadingMode
	Idle          = driver.Idle
	PortRange     = driver.PortRange
	RandomLoss    = driver.RandomLoss
	FixedLoss     = driver.FixedLoss
	MultiGapLoss  = driver.MultiGapLoss
)

// Other names for the constants of package driver.
const (
	Zero          = driver.Zero
	Dedicated     = driver.Dedicated
	SharedNetwork = driver.SharedNetwork
	Shared        = driver.Shared
	Invoker       = driver.Invoker
)
