package settings

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/aeron/aeron/internal/units"
)

// Resolved is a valid Config with its defaults filled in, as the driver reads
// it. Here 0 means zero. Dir may still be empty. Of the pointers, Logger,
// FlowControlGroupTag and the reserved session ids are never nil, and the
// others are nil where the feature is off.
type Resolved struct {
	Config

	// SystemRcvBuf and SystemSndBuf are the buffer sizes of a socket that asks for none.
	SystemRcvBuf, SystemSndBuf int
	// WindowFitsBuffer says that ReceiverWindow was not chosen, so that a
	// channel with its own so-rcvbuf gets a window to match.
	WindowFitsBuffer bool
	// UntetheredLingerFollows says that UntetheredLingerTimeout was not chosen,
	// so that it follows a channel's own window limit timeout.
	UntetheredLingerFollows bool

	cpuset    []int // the processors that a thread can be pinned to, if one is to be
	cpusetErr error // why there are none
}

// Resolve fills in the defaults of cfg and checks it. The error names each
// setting that is wrong, and what it takes.
func Resolve(cfg Config) (*Resolved, error) {
	r, err := fillDefaults(cfg)
	if err != nil {
		return nil, err
	}
	r.fitSockets(&cfg)
	if err := errors.Join(r.checkTimes(), r.checkSizes(), r.checkThreads(), r.checkResolver(), r.checkTLS(), r.selectInjectors()); err != nil {
		return nil, err
	}
	return r, nil
}

// fillDefaults checks each setting by itself, and gives those that are unset their defaults.
func fillDefaults(cfg Config) (*Resolved, error) {
	r := &Resolved{
		Config:                  cfg,
		WindowFitsBuffer:        cfg.ReceiverWindow == 0,
		UntetheredLingerFollows: cfg.UntetheredLingerTimeout == 0,
	}
	for _, i := range r.idles() {
		*i = i.named()
	}
	var errs []error
	for _, s := range All() {
		errs = append(errs, s.resolve(&r.Config))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	r.derive(&cfg)
	r.findProcessors()
	return r, nil
}

// resolve gives an unset field its default. It checks any other by formatting and
// parsing it, so that Go values and text have the same limits.
func (s Setting) resolve(cfg *Config) error {
	field, text := s.field(cfg), s.Default
	if field.Kind() == reflect.Func {
		return nil
	}
	if !field.IsZero() {
		text = s.Get(cfg)
	}
	if err := s.Set(cfg, text); err != nil {
		return fmt.Errorf("%s is %q, but %w", describe(s.Field), text, err)
	}
	if field.CanInt() && field.Int() == Zero {
		field.SetZero()
	}
	return nil
}

// describe names a setting both as a property and as a field, for error messages.
func describe(field string) string { return fmt.Sprintf("%s (Config.%s)", byField(field).Name, field) }

// derive fills the defaults that depend on other settings. given is what the user chose.
func (r *Resolved) derive(given *Config) {
	if r.Logger == nil {
		r.Logger = slog.New(slog.DiscardHandler)
	}
	if r.UntetheredLingerFollows {
		r.UntetheredLingerTimeout = r.UntetheredWindowLimitTimeout
	}
	shortest := min(r.ClientLivenessTimeout, r.UntetheredWindowLimitTimeout, r.UntetheredRestingTimeout)
	if given.TimerInterval == 0 && shortest <= r.TimerInterval {
		r.TimerInterval = shortest / 4
	}
	if given.UnblockTimeout == 0 && r.UnblockTimeout <= r.ClientLivenessTimeout {
		r.UnblockTimeout = r.ClientLivenessTimeout / 2 * 3
	}
	r.NAKUnicastDelay = max(r.NAKUnicastDelay, time.Microsecond)
	if r.Resolver == "default" && r.ResolverInterface != "" {
		r.Resolver = "driver"
	}
	for _, cpu := range []**int{&r.ConductorCPU, &r.SenderCPU, &r.ReceiverCPU} {
		if *cpu != nil && **cpu < 0 {
			*cpu = nil
		}
	}
}

// fitSockets asks the system about socket buffers and sizes what was not chosen.
func (r *Resolved) fitSockets(given *Config) {
	const wanted = 4 << 20
	rcv, errRcv := probeBuffer(soRcvBuf, cmp.Or(r.SocketRcvBuf, wanted))
	snd, errSnd := probeBuffer(soSndBuf, cmp.Or(r.SocketSndBuf, wanted))
	if errRcv != nil || errSnd != nil {
		// IPC needs no UDP, so a sandbox that forbids it must not stop the
		// driver. Adding a UDP channel will report the cause.
		rcv, snd = buffer{wanted, wanted}, buffer{wanted, wanted}
	}
	r.SystemRcvBuf, r.SystemSndBuf = rcv.initial, snd.initial
	if given.SocketRcvBuf == 0 {
		r.SocketRcvBuf = rcv.granted
	} else if rcv.granted < r.SocketRcvBuf {
		r.Logger.Warn("the system grants a smaller receive buffer; on Linux, raise net.core.rmem_max", "wanted", r.SocketRcvBuf, "granted", rcv.granted)
	}
	if given.SocketSndBuf == 0 {
		r.SocketSndBuf = snd.granted
	} else if snd.granted < r.SocketSndBuf {
		r.Logger.Warn("the system grants a smaller send buffer; on Linux, raise net.core.wmem_max", "wanted", r.SocketSndBuf, "granted", snd.granted)
	}
	if r.WindowFitsBuffer {
		r.ReceiverWindow = cmp.Or(r.SocketRcvBuf, r.SystemRcvBuf)
	}
}

func (r *Resolved) checkTimes() error {
	longer := func(long string, a time.Duration, short string, b time.Duration) error {
		if a > b {
			return nil
		}
		return fmt.Errorf("%s is %s, but must be longer than %s, which is %s",
			describe(long), units.FormatDuration(a), describe(short), units.FormatDuration(b))
	}
	return errors.Join(
		longer("UnblockTimeout", r.UnblockTimeout, "ClientLivenessTimeout", r.ClientLivenessTimeout),
		longer("ClientLivenessTimeout", r.ClientLivenessTimeout, "TimerInterval", r.TimerInterval),
		longer("UntetheredWindowLimitTimeout", r.UntetheredWindowLimitTimeout, "TimerInterval", r.TimerInterval),
		longer("UntetheredRestingTimeout", r.UntetheredRestingTimeout, "TimerInterval", r.TimerInterval),
	)
}

// maxReservedSessionIDs leaves half of all session ids to be given out.
const maxReservedSessionIDs = 1 << 31

func (r *Resolved) checkSizes() error {
	within := func(small string, a int, large string, b int) error {
		if a <= b {
			return nil
		}
		return fmt.Errorf("%s is %d, but must not exceed %s, which is %d", describe(small), a, describe(large), b)
	}
	errs := []error{
		within("MTU", r.MTU, "SocketSndBuf", cmp.Or(r.SocketSndBuf, r.SystemSndBuf)),
		within("MTU", r.MTU, "ReceiverWindow", r.ReceiverWindow),
		within("ReceiverWindow", r.ReceiverWindow, "SocketRcvBuf", cmp.Or(r.SocketRcvBuf, r.SystemRcvBuf)),
		within("ReservedSessionIDLow", int(*r.ReservedSessionIDLow), "ReservedSessionIDHigh", int(*r.ReservedSessionIDHigh)),
	}
	if r.PublicationWindow != 0 {
		errs = append(errs, within("MTU", r.MTU, "PublicationWindow", r.PublicationWindow))
	}
	if r.IPCPublicationWindow != 0 {
		errs = append(errs, within("IPCMTU", r.IPCMTU, "IPCPublicationWindow", r.IPCPublicationWindow))
	}
	if int64(*r.ReservedSessionIDHigh)-int64(*r.ReservedSessionIDLow) >= maxReservedSessionIDs {
		errs = append(errs, fmt.Errorf("%s reserves more than half of all session ids", describe("ReservedSessionIDHigh")))
	}
	return errors.Join(errs...)
}

func (r *Resolved) checkResolver() error {
	if r.Resolver == "driver" && (r.ResolverName == "" || r.ResolverInterface == "") {
		return fmt.Errorf("gossip needs both %s and %s", describe("ResolverName"), describe("ResolverInterface"))
	}
	return nil
}

// Secure reports whether the driver has TLS credentials.
func (r *Resolved) Secure() bool { return r.TLS != nil || r.TLSCA != "" }

// checkTLS refuses half a configuration, which would leave a driver unprotected that was meant to be secure.
func (r *Resolved) checkTLS() error {
	files := []string{r.TLSCA, r.TLSCert, r.TLSKey}
	someFiles := slices.ContainsFunc(files, func(path string) bool { return path != "" })
	switch {
	case r.TLS != nil && someFiles:
		return errors.New("credentials come from Config.TLS or from files, but both are set")
	case r.TLS == nil && slices.Contains(files, "") && (someFiles || len(r.TLSAllow) > 0 || r.TLSAllowFile != ""):
		return fmt.Errorf("encryption needs all of %s, %s and %s", describe("TLSCA"), describe("TLSCert"), describe("TLSKey"))
	}
	return nil
}

// injector is an entry of Config.Interceptors, and the field that holds its arguments.
type injector struct {
	name, field string
	missing     bool // the field is nil
}

func (r *Resolved) injectors() []injector {
	return []injector{
		{"loss", "RandomLoss", r.RandomLoss == nil},
		{"fixed-loss", "FixedLoss", r.FixedLoss == nil},
		{"multi-gap-loss", "MultiGapLoss", r.MultiGapLoss == nil},
	}
}

// selectInjectors keeps the arguments of only those loss injectors that are on.
func (r *Resolved) selectInjectors() error {
	for _, i := range r.injectors() {
		if !slices.Contains(r.Interceptors, i.name) {
			byField(i.field).field(&r.Config).SetZero()
		} else if i.missing {
			return fmt.Errorf("the interceptor %s needs %s", i.name, describe(i.field))
		}
	}
	return nil
}
