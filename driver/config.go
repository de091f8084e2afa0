package driver

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/netip"
	"time"

	"github.com/aeron/aeron/internal/settings"
)

// Zero asks for a true zero in a size or duration of [Config], where 0 itself
// asks for the default.
const Zero = -1

// Config configures a driver. Its zero value works: a field left unset takes its
// default, which is given here in parentheses. Most programs need only the first
// few fields; the rest are for tuning, by topic. Lengths are in bytes.
//
// [Launch] refuses a bad value, and says what the field takes. docs/settings.md
// lists each field's limits, and its name as a property and as a flag.
type Config struct {
	// Dir is the directory that clients connect to. The default is AERON_DIR,
	// or else the directory that upstream Aeron uses.
	Dir string

	// Logger receives warnings and the first occurrence of each error. The
	// default discards them; errors always reach the driver's error log.
	Logger *slog.Logger

	// TermLength and IPCTermLength are the term lengths of UDP and IPC
	// publications: a power of two from 64 KiB to 1 GiB (4 MiB). A publication's
	// log holds three terms, and its longest message is an eighth of a term, up
	// to 16 MiB.
	TermLength    int
	IPCTermLength int

	// MTU is the longest frame of UDP publications, with its 32-byte header: a
	// multiple of 32 (1408). Longer messages are sent in fragments.
	MTU int

	// ThreadingMode says how many goroutines the driver runs on ([SharedNetwork]).
	ThreadingMode ThreadingMode

	// DrainTimeout is how long [Driver.Close] waits for accepted messages to be
	// delivered (5s).
	DrainTimeout time.Duration

	// --- The directory, and who may use the driver ---
	Group               string                  // name or number of a group that may use the driver (only its owner may)
	Terminate           func(token []byte) bool // whether a client's request stops the driver (none does)
	DeleteDirOnStart    bool                    // drop a previous driver's errors instead of saving them
	DeleteDirOnShutdown bool                    // remove the driver's files when it stops
	WarnIfDirExists     bool                    // log a warning if Dir is already there

	// --- How each goroutine waits (asleep until there is work) ---
	ConductorIdle     Idle // in Dedicated and SharedNetwork modes
	SenderIdle        Idle // in Dedicated mode
	ReceiverIdle      Idle // in Dedicated mode
	SharedNetworkIdle Idle // for the sender and receiver, in SharedNetwork mode
	SharedIdle        Idle // in Shared mode

	// --- Pinning to processors, on Linux (none) ---
	ConductorCPU   *int // processor for the goroutine that runs the conductor
	SenderCPU      *int // for the sender, in Dedicated and SharedNetwork modes
	ReceiverCPU    *int // for the receiver, in Dedicated mode
	CPUSetAffinity bool // read those three as indexes into the process's cpuset

	// --- Logs of publications ---
	IPCMTU               int  // longest frame of IPC publications (1408)
	PublicationWindow    int  // how far a UDP publisher may run ahead (half a term)
	IPCPublicationWindow int  // how far an IPC publisher may run ahead (half a term)
	Sparse               bool // reserve a log's space as it is needed, not all at once
	SkipStorageChecks    bool // do not check free space before making a log
	LowStorageThreshold  int  // warn when less space than this is free (12 MiB)
	FilePageSize         int  // file lengths are multiples of this (4 KiB)

	// --- Buffers that all clients share ---
	CommandBufferLength   int // commands from clients: a power of two plus 768 (1 MiB + 768)
	BroadcastBufferLength int // events to clients: a power of two plus 128 (1 MiB + 128)
	CountersBufferLength  int // counter values, 128 bytes each (16 MiB)
	ErrorBufferLength     int // the error log (4 MiB)
	LossReportLength      int // the loss report (1 MiB)

	// --- Timeouts ---
	ClientLivenessTimeout time.Duration // a client that is silent for this long is evicted (10s)
	ImageLivenessTimeout  time.Duration // an image that is silent for this long is closed (10s)
	PublicationLinger     time.Duration // how long a closed publication still repairs loss (5s)
	UnblockTimeout        time.Duration // a claim left open for this long is padded over (15s)
	ConnectionTimeout     time.Duration // a receiver counts as live for this long after a status message (5s)
	CounterReuseTimeout   time.Duration // how long a freed counter's id stays unused (1s)
	DriverTimeout         time.Duration // an upstream driver whose heartbeat is older is dead (10s)
	TimerInterval         time.Duration // period of the check for timeouts (1s)

	// --- Subscribers with tether=false ---
	UntetheredWindowLimitTimeout time.Duration // how long one may lag (5s)
	UntetheredLingerTimeout      time.Duration // how long it then still holds the stream back (as long again)
	UntetheredRestingTimeout     time.Duration // how long it then waits to rejoin (10s)

	// --- Defaults for channels, which a URI can override ---
	SpiesSimulateConnection bool           // as ssc=true
	Unreliable              bool           // as reliable=false
	Untethered              bool           // as tether=false
	NoRejoin                bool           // as rejoin=false
	ReceiverGroup           GroupSemantics // as group (InferGroup)
	ReceiverGroupTag        *int64         // as gtag (none)

	// --- Session ids that are never given out automatically ---
	ReservedSessionIDLow  *int32 // the first (-1)
	ReservedSessionIDHigh *int32 // the last (1000)

	// --- Sockets ---
	SocketRcvBuf   int       // SO_RCVBUF; Zero leaves it alone (what the system grants, up to 4 MiB)
	SocketSndBuf   int       // SO_SNDBUF; Zero leaves it alone (what the system grants, up to 4 MiB)
	ReceiverWindow int       // bytes that a sender may have in flight (what SocketRcvBuf holds)
	MulticastTTL   int       // hop limit of multicast (the system's, normally 1)
	NoPacing       bool      // send as fast as the receivers' windows allow, whatever the path can carry
	NoOffload      bool      // do not use Linux's UDP_SEGMENT and UDP_GRO
	SenderPorts    PortRange // ports for port 0 in a publication's control address (any)
	ReceiverPorts  PortRange // ports for port 0 in a subscription's endpoint (any)

	// --- Limits on what remote senders can make the driver allocate ---
	StreamSessionLimit int // images of one stream on one endpoint (4096)
	MaxImages          int // images in all (16384)
	MaxImageTermLength int // longest term of an image (256 MiB)
	MaxImageMemory     int // bytes of all images' logs (half of Dir's file system, up to 32 GiB; four fifths for a lone image)

	// --- Flow control ---
	UnicastFlowControl         FlowControl   // for plain unicast (MaxFlowControl)
	MulticastFlowControl       FlowControl   // for multicast and multi-destination cast (MinFlowControl)
	FlowControlReceiverTimeout time.Duration // min and tagged forget a receiver that is silent for this long (5s)
	FlowControlGroupTag        *int64        // the tag that tagged follows (-1)
	FlowControlGroupMinSize    int           // receivers that min and tagged wait for (0)

	// --- Congestion control ---
	CongestionControl CongestionControl // how a receiver sizes its window (StaticWindow)
	CubicMeasureRTT   bool              // let Cubic probe the round trip
	CubicInitialRTT   time.Duration     // round trip that it assumes until then (100us)
	CubicTCPMode      bool              // let it grow at least as fast as TCP would

	// --- Loss repair ---
	StatusMessageTimeout   time.Duration // longest time between status messages (200ms)
	NAKUnicastDelay        time.Duration // wait before the first NAK of a gap (1us)
	NAKUnicastRetryRatio   int           // a NAK is repeated after this many of those delays (100)
	NAKMulticastMaxBackoff time.Duration // longest random wait before a group member's NAK (10ms)
	NAKMulticastGroupSize  int           // group size that this wait is tuned for (10)
	RetransmitDelay        time.Duration // wait before answering a NAK (0)
	RetransmitLinger       time.Duration // repeats of an answered NAK are ignored for this long (10ms)
	MaxResend              int           // ranges that a group publication repairs at once (16)
	UnicastResendWindows   int           // cap on one repair, in windows of 128 KiB (16)
	MulticastResendWindows int           // cap on one repair to a group, in the same windows (4)

	// --- Host names ---
	Resolver             Resolver      // where names are looked up (SystemResolver)
	ResolverArgs         string        // for TableResolver: rows of "name,first host,second host" joined by "|"
	ReResolutionInterval time.Duration // period at which silent peers' names are looked up again (1s)
	ResolverThreshold    time.Duration // slower lookups are counted (5s)

	// LookupHost replaces the system's resolver. It is called from several
	// goroutines, and must return when its context is done.
	LookupHost func(ctx context.Context, host string) ([]netip.Addr, error)

	// --- Encryption ---
	// A driver that has credentials encrypts all its UDP, but for channels with
	// ats=false. docs/security.md describes it.

	// TLS gives the credentials in place of the three files. It needs RootCAs, and
	// Certificates or GetCertificate; the latter is called about once a second with
	// an empty ClientHelloInfo, so it can renew the certificate. ClientCAs,
	// CurvePreferences, VerifyPeerCertificate and VerifyConnection are used if set.
	// The last two run after the driver's own checks, and again every few seconds.
	TLS *tls.Config

	TLSCA        string   // PEM file of the CAs that sign the peers' certificates
	TLSCert      string   // PEM file of this driver's certificate, followed by any intermediates
	TLSKey       string   // PEM file of its private key
	TLSAllow     []string // the names that peers may have; by default any that a CA has signed
	TLSAllowFile string   // a file of more such names, one on each line

	// --- Gossip of names between drivers ---
	ResolverName              string        // this driver's name
	ResolverInterface         string        // address:port of the gossip socket; setting it turns gossip on
	ResolverBootstrap         []string      // host:port of the drivers to gossip with first
	ResolverNeighborTimeout   time.Duration // neighbours and their names expire after this (10s)
	ResolverSelfInterval      time.Duration // period at which this driver announces itself (1s)
	ResolverNeighborInterval  time.Duration // period at which it passes on what it knows (2s)
	ResolverBootstrapInterval time.Duration // period at which missing bootstrap neighbours are looked up (10s)

	// --- Duty cycles that take longer than these are counted (100ms) ---
	ConductorCycleThreshold time.Duration
	SenderCycleThreshold    time.Duration
	ReceiverCycleThreshold  time.Duration

	// --- Random loss, for testing a system against a bad network ---
	SendDataLoss       Loss // of the data and setup frames that publications send
	SendControlLoss    Loss // of the status messages and NAKs that arrive for publications
	ReceiveDataLoss    Loss // of the data and setup frames that arrive for subscriptions
	ReceiveControlLoss Loss // of the status messages and NAKs that subscriptions send

	// --- Loss of chosen incoming datagrams, for the same purpose ---
	Interceptors []Interceptor // the injectors that are on
	RandomLoss   *RandomLoss   // arguments of RandomLossInterceptor
	FixedLoss    *FixedLoss    // arguments of FixedLossInterceptor
	MultiGapLoss *MultiGapLoss // arguments of MultiGapLossInterceptor
}

// resolve checks cfg and fills in its defaults.
func resolve(cfg Config) (*settings.Resolved, error) {
	return settings.Resolve(settings.Convert[settings.Config](cfg))
}
