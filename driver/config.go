package driver

import "github.com/aeron/aeron/internal/settings"

// Config configures a driver. Its zero value works. [settings.Config] describes
// the fields.
type Config = settings.Config

// The values of Config.ThreadingMode.
const (
	Dedicated     = settings.Dedicated     // conductor, sender and receiver each have a goroutine
	SharedNetwork = settings.SharedNetwork // the sender and receiver share one; the default
	Shared        = settings.Shared        // all three share one
	Invoker       = settings.Invoker       // none: the program calls DoWork
)

// ThreadingMode says how the driver's agents share goroutines.
type ThreadingMode = settings.ThreadingMode

// RandomLoss drops incoming datagrams of chosen types at random.
type RandomLoss = settings.RandomLoss

// resolve checks cfg and fills in its defaults.
func resolve(cfg Config) (*settings.Resolved, error) { return settings.Resolve(cfg) }
