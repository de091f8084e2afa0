// Package settings gives a [driver.Config] with upstream Aeron's defaults.
package settings

import (
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/settings"
)

// Upstream returns a Config with upstream's defaults where ours differ, as the
// command aeronmd uses them. docs/settings.md lists both.
func Upstream() driver.Config { return settings.Convert[driver.Config](settings.Upstream()) }

// Config is [driver.Config].
type Config = driver.Config

// ThreadingMode is [driver.ThreadingMode].
type ThreadingMode = driver.ThreadingMode

// Idle is [driver.Idle].
type Idle = driver.Idle

// PortRange is [driver.PortRange].
type PortRange = driver.PortRange

// RandomLoss is [driver.RandomLoss].
type RandomLoss = driver.RandomLoss

// FixedLoss is [driver.FixedLoss].
type FixedLoss = driver.FixedLoss

// MultiGapLoss is [driver.MultiGapLoss].
type MultiGapLoss = driver.MultiGapLoss

// Other names for the constants of package driver.
const (
	Zero          = driver.Zero
	Dedicated     = driver.Dedicated
	SharedNetwork = driver.SharedNetwork
	Shared        = driver.Shared
	Invoker       = driver.Invoker
)
