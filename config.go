package aeron

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/client"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/command"
)

const (
	defaultDriverTimeout = 10 * time.Second
	maxClientName        = 100
)

// Config configures a client. The zero value works.
//
// Callbacks, here and in [SubscriptionConfig], run one at a time and in order,
// on a goroutine of their own. They may block, and may call Add and Close
// methods.
type Config struct {
	// Dir is the driver's directory. The default is $AERON_DIR, or else where
	// upstream's programs of the same user look: /dev/shm/aeron-USER on Linux.
	Dir string
	// ClientName names the client to operators, beside its process id. It has at
	// most 100 bytes. The default is the program's name.
	ClientName string
	// DriverTimeout is how long to wait for a driver to appear, and for each of
	// its replies; and how long upstream's driver may be silent before it counts
	// as dead. The default is 10 seconds.
	DriverTimeout time.Duration
	// UseInvoker leaves the client's duty cycle to the program, which must call
	// [Client.DoWork] at least every few seconds. Callbacks then run from there.
	UseInvoker bool
	// PreTouch maps every page of a sparse log before its handle is given out, so
	// that the first messages meet no page faults. Logs of our driver that are
	// not sparse are always mapped in advance.
	PreTouch bool
	// IdlePoll is how often a call that has been blocked for two seconds looks at a stream that cannot
	// wake it, such as one from upstream's clients. A longer period saves processor time, and delays
	// the first message after a silence. It is kept between 4 ms, which is the default, and 100 ms.
	IdlePoll time.Duration
	// Logger receives the errors that no call can return. The default is
	// slog.Default. A healthy client logs nothing.
	Logger *slog.Logger

	// OnAvailableCounter and OnUnavailableCounter are told of the counters that
	// any client of the driver adds and removes, and of clients' heartbeats.
	// [Client.CounterByID] takes the counter id.
	OnAvailableCounter, OnUnavailableCounter func(registrationID int64, counterID int32)
	// OnPublicationError is told when a receiver rejects one of this client's
	// publications, which stays open.
	OnPublicationError func(PublicationError)
}

// PublicationError is a receiver's complaint about a publication.
type PublicationError struct {
	RegistrationID int64 // of the publication
	DestinationID  int64 // registration id of the manual destination, or -1
	SessionID      int32
	StreamID       int32
	ReceiverID     int64 // or -1
	GroupTag       int64 // or -1
	Source         netip.AddrPort
	Code           ErrorCode
	Message        string
}

// resolve checks cfg and fills in the defaults.
func (cfg Config) resolve() (client.Config, error) {
	if len(cfg.ClientName) > maxClientName {
		return client.Config{}, fmt.Errorf("aeron: ClientName has %d bytes, and may have %d", len(cfg.ClientName), maxClientName)
	}
	if cfg.DriverTimeout < 0 {
		return client.Config{}, fmt.Errorf("aeron: DriverTimeout is %v, and must not be negative", cfg.DriverTimeout)
	}
	resolved := client.Config{
		Dir:           cmp.Or(cfg.Dir, cnc.DefaultDir()),
		Name:          cmp.Or(cfg.ClientName, programName()),
		DriverTimeout: cmp.Or(cfg.DriverTimeout, defaultDriverTimeout),
		UseInvoker:    cfg.UseInvoker,
		PreTouch:      cfg.PreTouch,
		IdlePoll:      cfg.IdlePoll,
		Logger:        cmp.Or(cfg.Logger, slog.Default()),
		Clock:         clock.System,
		Refusal:       newDriverError,
	}
	if cfg.OnAvailableCounter != nil || cfg.OnUnavailableCounter != nil {
		resolved.OnCounter = cfg.onCounter
	}
	if cfg.OnPublicationError != nil {
		resolved.OnPublicationError = func(id int64, e *command.Event) {
			cfg.OnPublicationError(PublicationError{
				id, e.DestinationID, e.SessionID, e.StreamID, e.ReceiverID, e.GroupTag, e.Address, ErrorCode(e.Code), e.Message,
			})
		}
	}
	return resolved, nil
}

func (cfg Config) onCounter(registrationID int64, counterID int32, available bool) {
	listen := cfg.OnUnavailableCounter
	if available {
		listen = cfg.OnAvailableCounter
	}
	if listen != nil {
		listen(registrationID, counterID)
	}
}

func programName() string {
	if len(os.Args) == 0 {
		return ""
	}
	name := filepath.Base(os.Args[0])
	return strings.ToValidUTF8(name[:min(len(name), maxClientName)], "")
}
