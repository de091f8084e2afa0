// Package settings reads, checks and completes the media driver's configuration.
// One table gives each setting its names, default, limits and description.
//
// To add a setting, add a documented field to driver.Config, the same field to
// [Config], and a row to the table. Then run: go test ./internal/testkit/docgen -update
package settings

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/netip"
	"reflect"
	"time"
)

// Zero stands for a true zero in a size or duration of [Config], where 0 itself
// asks for the default.
const Zero = -1

// Config has the fields of driver.Config, which describes them. It exists because
// the driver's parts cannot import package driver. A test keeps the two alike.
type Config struct {
	Dir           string
	Logger        *slog.Logger
	TermLength    int
	IPCTermLength int
	MTU           int
	ThreadingMode ThreadingMode
	DrainTimeout  time.Duration

	Group               string
	Terminate           func(token []byte) bool
	DeleteDirOnStart    bool
	DeleteDirOnShutdown bool
	WarnIfDirExists     bool

	ConductorIdle     Idle
	SenderIdle        Idle
	ReceiverIdle      Idle
	SharedNetworkIdle Idle
	SharedIdle        Idle

	ConductorCPU   *int
	SenderCPU      *int
	ReceiverCPU    *int
	CPUSetAffinity bool

	IPCMTU               int
	PublicationWindow    int
	IPCPublicationWindow int
	Sparse               bool
	SkipStorageChecks    bool
	LowStorageThreshold  int
	FilePageSize         int

	CommandBufferLength   int
	BroadcastBufferLength int
	CountersBufferLength  int
	ErrorBufferLength     int
	LossReportLength      int

	ClientLivenessTimeout time.Duration
	ImageLivenessTimeout  time.Duration
	PublicationLinger     time.Duration
	UnblockTimeout        time.Duration
	ConnectionTimeout     time.Duration
	CounterReuseTimeout   time.Duration
	DriverTimeout         time.Duration
	TimerInterval         time.Duration

	UntetheredWindowLimitTimeout time.Duration
	UntetheredLingerTimeout      time.Duration
	UntetheredRestingTimeout     time.Duration

	SpiesSimulateConnection bool
	Unreliable              bool
	Untethered              bool
	NoRejoin                bool
	ReceiverGroup           string
	ReceiverGroupTag        *int64

	ReservedSessionIDLow  *int32
	ReservedSessionIDHigh *int32

	SocketRcvBuf   int
	SocketSndBuf   int
	ReceiverWindow int
	MulticastTTL   int
	NoPacing       bool
	NoOffload      bool
	SenderPorts    PortRange
	ReceiverPorts  PortRange

	StreamSessionLimit int
	MaxImages          int
	MaxImageTermLength int
	MaxImageMemory     int

	UnicastFlowControl         string
	MulticastFlowControl       string
	FlowControlReceiverTimeout time.Duration
	FlowControlGroupTag        *int64
	FlowControlGroupMinSize    int

	CongestionControl string
	CubicMeasureRTT   bool
	CubicInitialRTT   time.Duration
	CubicTCPMode      bool

	StatusMessageTimeout   time.Duration
	NAKUnicastDelay        time.Duration
	NAKUnicastRetryRatio   int
	NAKMulticastMaxBackoff time.Duration
	NAKMulticastGroupSize  int
	RetransmitDelay        time.Duration
	RetransmitLinger       time.Duration
	MaxResend              int
	UnicastResendWindows   int
	MulticastResendWindows int

	Resolver             string
	ResolverArgs         string
	ReResolutionInterval time.Duration
	ResolverThreshold    time.Duration
	LookupHost           func(ctx context.Context, host string) ([]netip.Addr, error)

	TLS          *tls.Config
	TLSCA        string
	TLSCert      string
	TLSKey       string
	TLSAllow     []string
	TLSAllowFile string

	ResolverName              string
	ResolverInterface         string
	ResolverBootstrap         []string
	ResolverNeighborTimeout   time.Duration
	ResolverSelfInterval      time.Duration
	ResolverNeighborInterval  time.Duration
	ResolverBootstrapInterval time.Duration

	ConductorCycleThreshold time.Duration
	SenderCycleThreshold    time.Duration
	ReceiverCycleThreshold  time.Duration

	SendDataLoss       Loss
	SendControlLoss    Loss
	ReceiveDataLoss    Loss
	ReceiveControlLoss Loss

	Interceptors []string
	RandomLoss   *RandomLoss
	FixedLoss    *FixedLoss
	MultiGapLoss *MultiGapLoss
}

// Convert copies a driver.Config to a [Config], or the reverse.
func Convert[To, From any](from From) (to To) {
	source := reflect.ValueOf(from)
	for field, value := range reflect.ValueOf(&to).Elem().Fields() {
		value.Set(source.FieldByName(field.Name).Convert(field.Type))
	}
	return to
}

// ThreadingMode mirrors driver.ThreadingMode.
type ThreadingMode string

// The threading modes.
const (
	Dedicated     ThreadingMode = "DEDICATED"
	SharedNetwork ThreadingMode = "SHARED_NETWORK"
	Shared        ThreadingMode = "SHARED"
	Invoker       ThreadingMode = "INVOKER"
)

// PortRange mirrors driver.PortRange.
type PortRange struct{ Low, High uint16 }

// Loss mirrors driver.Loss.
type Loss struct {
	Rate float64
	Seed *int64
}

// RandomLoss mirrors driver.RandomLoss.
type RandomLoss struct {
	Rate     float64
	Seed     int64
	TypeMask uint64
}

// FixedLoss mirrors driver.FixedLoss.
type FixedLoss struct{ TermID, TermOffset, Length int32 }

// MultiGapLoss mirrors driver.MultiGapLoss.
type MultiGapLoss struct{ TermID, GapRadix, GapLength, TotalGaps int32 }
