package driver

import "github.com/aeron/aeron/idle"

// ThreadingMode says how the driver's three agents share goroutines. The conductor
// serves clients' commands; the sender and the receiver carry streams over UDP.
type ThreadingMode string

// The threading modes.
const (
	Dedicated     ThreadingMode = "DEDICATED"      // each agent has a goroutine
	SharedNetwork ThreadingMode = "SHARED_NETWORK" // the sender and receiver share one
	Shared        ThreadingMode = "SHARED"         // all three share one
	Invoker       ThreadingMode = "INVOKER"        // none: the program calls Driver.DoWork
)

// Idle chooses what one of the driver's goroutines does when it has no work. The
// zero value sleeps until there is some. For the lowest latency, on a core of its own:
//
//	driver.Idle{Strategy: idle.Spin{}}
type Idle struct {
	// Strategy is called after each duty cycle. The driver copies the strategies
	// of package idle, so one value can serve several fields and drivers. It calls
	// any other as it is, so give each goroutine its own if it has state.
	Strategy idle.Strategy

	// Name and Args choose a strategy as a properties file does, if Strategy is
	// nil. Name is "park", the default, or "backoff", "spin", "yield", "noop",
	// "sleep-ns" or "sleep-ms". Args is a duration for the two that sleep, and
	// "spins-yields-shortest-longest", such as "10-20-1us-1ms", for backoff.
	Name string
	Args string
}

// FlowControl says which receivers a sender waits for. The values are those of
// the channel key fc.
type FlowControl = string

// The kinds of flow control.
const (
	MaxFlowControl    FlowControl = "max"    // the fastest; slower ones lose data
	MinFlowControl    FlowControl = "min"    // the slowest
	TaggedFlowControl FlowControl = "tagged" // the slowest with Config.FlowControlGroupTag
)

// CongestionControl says how a receiver sizes its window. The values are those
// of the channel key cc.
type CongestionControl = string

// The kinds of congestion control.
const (
	StaticWindow CongestionControl = "static" // always Config.ReceiverWindow
	Cubic        CongestionControl = "cubic"  // shrinks on loss and grows back, as TCP CUBIC does
)

// GroupSemantics says whether a receiver delays its NAKs, as one of a group that
// may have lost the same data. The values are those of the channel key group.
type GroupSemantics = string

// The choices of group semantics.
const (
	InferGroup  GroupSemantics = "infer" // on multicast and multi-destination cast
	AlwaysGroup GroupSemantics = "true"
	NeverGroup  GroupSemantics = "false"
)

// Resolver says where the host names in channels are looked up.
type Resolver = string

// The resolvers.
const (
	SystemResolver Resolver = "default"   // the system's, or Config.LookupHost
	GossipResolver Resolver = "driver"    // first the names that drivers tell each other
	TableResolver  Resolver = "csv_table" // first the table in Config.ResolverArgs, for tests
)

// PortRange is the ports from Low to High inclusive. The zero value leaves the
// choice to the system.
type PortRange struct{ Low, High uint16 }

// Loss drops datagrams at random.
type Loss struct {
	Rate float64 // probability of a drop, from 0 to 1
	Seed *int64  // makes the drops repeatable, unless it is nil or -1
}

// Interceptor names an injector of loss.
type Interceptor = string

// The injectors. Each needs its arguments in [Config].
const (
	RandomLossInterceptor   Interceptor = "loss"
	FixedLossInterceptor    Interceptor = "fixed-loss"
	MultiGapLossInterceptor Interceptor = "multi-gap-loss"
)

// RandomLoss drops incoming datagrams of chosen types at random.
type RandomLoss struct {
	Rate     float64 // probability of a drop, from 0 to 1
	Seed     int64
	TypeMask uint64 // bit n selects datagrams that start with a frame of type n
}

// FixedLoss drops the first transmission of each stream's data in one term,
// from the start of the term up to TermOffset plus Length.
type FixedLoss struct{ TermID, TermOffset, Length int32 }

// MultiGapLoss drops the first transmission of evenly spaced ranges of one term.
type MultiGapLoss struct {
	TermID    int32
	GapRadix  int32 // distance between gaps; rounded up to a power of two
	GapLength int32
	TotalGaps int32
}
