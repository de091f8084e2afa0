// Package settings defines the media driver's configuration, and reads it from
// flags, AERON_* variables and properties files. One table gives each setting
// its names, default, limits and description.
//
// Programs that embed a driver use [Config] by its other name, driver.Config.
package settings

import (
	"context"
	"log/slog"
	"net/netip"
	"time"
)

// Zero stands for a true zero in a size or duration of [Config], where 0 itself
// asks for the default.
const Zero = -1

// Config configures a media driver. Its zero value works: a field left unset
// takes its default. docs/settings.md lists the defaults and limits.
type Config struct {
	// Dir is the directory where the driver and its clients meet. The default
	// is AERON_DIR, or else the directory that upstream Aeron uses.
	Dir string
	// Group is the name or number of a group whose members may use the driver.
	// By default only its owner may.
	Group string
	// DeleteDirOnStart drops a previous driver's errors instead of saving them.
	// A live driver's files, and files that are not Aeron's, are never removed.
	DeleteDirOnStart bool
	// DeleteDirOnShutdown removes the driver's files when it stops.
	DeleteDirOnShutdown bool
	// WarnIfDirExists logs a warning if Dir is already there.
	WarnIfDirExists bool
	// Logger receives warnings and the first occurrence of each error. The
	// default discards them; errors always reach the driver's error log.
	Logger *slog.Logger
	// Terminate decides whether a client's terminate command, with its token,
	// stops the driver. If it is nil, all are refused.
	Terminate func(token []byte) bool

	// Threads.

	ThreadingMode     ThreadingMode // how duty cycles share goroutines
	ConductorIdle     Idle          // in Dedicated and SharedNetwork modes
	SenderIdle        Idle          // in Dedicated mode
	ReceiverIdle      Idle          // in Dedicated mode
	SharedNetworkIdle Idle          // for the sender with the receiver, in SharedNetwork mode
	SharedIdle        Idle          // in Shared mode
	ConductorCPU      *int          // processor to pin the conductor's thread to, on Linux
	SenderCPU         *int          // likewise for the thread that runs the sender
	ReceiverCPU       *int          // likewise for the receiver, in Dedicated mode
	CPUSetAffinity    bool          // those three are indexes into the cpuset

	ConductorCycleThreshold time.Duration // slower conductor cycles are counted
	SenderCycleThreshold    time.Duration // slower sender cycles are counted
	ReceiverCycleThreshold  time.Duration // slower receiver cycles are counted

	// Shared memory. Lengths are in bytes.

	CommandBufferLength   int  // ring of commands from clients: a power of two plus 768
	BroadcastBufferLength int  // events to clients: a power of two plus 128
	CountersBufferLength  int  // counter values, 128 bytes each
	ErrorBufferLength     int  // the error log
	LossReportLength      int  // the loss report
	FilePageSize          int  // file lengths are multiples of this
	TermLength            int  // term length of UDP publications
	IPCTermLength         int  // term length of IPC publications
	MTU                   int  // longest frame of UDP publications
	IPCMTU                int  // longest frame of IPC publications
	PublicationWindow     int  // how far a UDP publisher may run ahead; 0 is half a term
	IPCPublicationWindow  int  // likewise for IPC
	Sparse                bool // reserve a log's space as it is needed, not all at once
	SkipStorageChecks     bool // do not check free space before making a log
	LowStorageThreshold   int  // warn when less space than this is free

	// Lifetimes.

	TimerInterval         time.Duration // period of the check for timeouts
	DriverTimeout         time.Duration // an upstream driver whose heartbeat is older is dead
	DrainTimeout          time.Duration // how long Close waits for accepted messages to be delivered
	ClientLivenessTimeout time.Duration // a client that is silent for this long is evicted
	ImageLivenessTimeout  time.Duration // an image that is silent for this long is closed
	PublicationLinger     time.Duration // how long a closed publication still repairs loss
	UnblockTimeout        time.Duration // a claim left open for this long is padded over
	ConnectionTimeout     time.Duration // a receiver counts as live for this long after a status message
	CounterReuseTimeout   time.Duration // how long a freed counter's id stays unused

	UntetheredWindowLimitTimeout time.Duration // how long an untethered subscriber may lag
	UntetheredLingerTimeout      time.Duration // how long it then still holds the stream back
	UntetheredRestingTimeout     time.Duration // how long it then waits to rejoin

	// Defaults for channels, which a URI can override.

	SpiesSimulateConnection bool   // as ssc=true
	Unreliable              bool   // as reliable=false
	Untethered              bool   // as tether=false
	NoRejoin                bool   // as rejoin=false
	ReceiverGroup           string // as group: "infer", "true" or "false"
	ReceiverGroupTag        *int64 // as gtag

	ReservedSessionIDLow  *int32 // first of the session ids that are never given out automatically
	ReservedSessionIDHigh *int32 // the last of them

	// Sockets.

	SocketRcvBuf   int       // SO_RCVBUF; by default what the system grants, up to 4 MiB; Zero leaves it alone
	SocketSndBuf   int       // SO_SNDBUF; likewise
	ReceiverWindow int       // bytes that a sender may have in flight; by default what SocketRcvBuf holds
	MulticastTTL   int       // hop limit of multicast; 0 is the system's
	NoOffload      bool      // do not use UDP_SEGMENT and UDP_GRO
	SenderPorts    PortRange // where port 0 in a publication's control address is drawn from
	ReceiverPorts  PortRange // where port 0 in a subscription's endpoint is drawn from

	// Limits on what remote senders can make this driver allocate.

	StreamSessionLimit int // images of one stream on one endpoint
	MaxImages          int // images in all
	MaxImageTermLength int // longest term of an image
	MaxImageMemory     int // bytes of all images' logs; by default half of Dir's file system, at most 32 GiB, or four fifths for a lone image

	// Loss repair.

	StatusMessageTimeout   time.Duration // longest time between status messages
	NAKUnicastDelay        time.Duration // wait before the first NAK of a gap
	NAKUnicastRetryRatio   int           // a NAK is repeated after this many of those delays
	NAKMulticastMaxBackoff time.Duration // longest random wait before a group member's NAK
	NAKMulticastGroupSize  int           // group size that this wait is tuned for
	RetransmitDelay        time.Duration // wait before answering a NAK
	RetransmitLinger       time.Duration // repeats of an answered NAK are ignored for this long
	MaxResend              int           // ranges that a group publication repairs at once
	UnicastResendWindows   int           // cap on one repair, in receiver windows of 128 KiB
	MulticastResendWindows int           // likewise for groups

	// Flow and congestion control.

	UnicastFlowControl         string        // "max", "min" or "tagged"
	MulticastFlowControl       string        // likewise, for multicast and multi-destination cast
	FlowControlReceiverTimeout time.Duration // min and tagged forget a receiver that is silent for this long
	FlowControlGroupTag        *int64        // the tag that tagged follows
	FlowControlGroupMinSize    int           // receivers that min and tagged wait for
	CongestionControl          string        // "static" or "cubic"
	CubicMeasureRTT            bool          // probe the round trip
	CubicInitialRTT            time.Duration // round trip assumed until then
	CubicTCPMode               bool          // grow at least as fast as TCP would

	// Names.

	// LookupHost replaces the system's resolver. It is called from several
	// goroutines, and must return when its context is done.
	LookupHost func(ctx context.Context, host string) ([]netip.Addr, error)

	ReResolutionInterval time.Duration // period of the check for silent peers whose names are looked up again
	ResolverThreshold    time.Duration // slower lookups are counted
	Resolver             string        // "default", "driver" (gossip; implied by ResolverInterface) or "csv_table"
	ResolverArgs         string        // for csv_table: rows of "name,first host,second host" joined by "|"

	ResolverName              string        // this driver's name in gossip
	ResolverInterface         string        // address:port of the gossip socket
	ResolverBootstrap         []string      // host:port of the drivers to gossip with first
	ResolverNeighborTimeout   time.Duration // neighbours and their names expire after this
	ResolverSelfInterval      time.Duration // period at which this driver announces itself
	ResolverNeighborInterval  time.Duration // period at which it passes on what it knows
	ResolverBootstrapInterval time.Duration // period at which missing bootstrap neighbours are looked up

	// Loss injection, for testing a system against a bad network.

	Interceptors []string      // the injectors that are on: "loss", "fixed-loss", "multi-gap-loss"
	RandomLoss   *RandomLoss   // arguments of "loss"
	FixedLoss    *FixedLoss    // arguments of "fixed-loss"
	MultiGapLoss *MultiGapLoss // arguments of "multi-gap-loss"

	SendDataLoss, SendControlLoss, ReceiveDataLoss, ReceiveControlLoss Loss
}

// Loss drops datagrams of one kind at random.
type Loss struct {
	Rate float64
	Seed *int64 // nil or -1 for a fresh one
}

// ThreadingMode says how the driver's three duty cycles share goroutines.
type ThreadingMode string

// The threading modes.
const (
	Dedicated     ThreadingMode = "DEDICATED"      // conductor, sender and receiver each have their own
	SharedNetwork ThreadingMode = "SHARED_NETWORK" // the sender and receiver share one
	Shared        ThreadingMode = "SHARED"         // all three share one
	Invoker       ThreadingMode = "INVOKER"        // none: the program calls DoWork
)

// PortRange is the ports from Low to High inclusive. The zero value leaves the
// choice to the system.
type PortRange struct{ Low, High uint16 }

// RandomLoss drops incoming datagrams at random.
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
