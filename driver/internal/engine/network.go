package engine

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/network/secure"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/trust"
)

// loadCredentials returns the source of the driver's TLS credentials, or nil if it has none. It
// reads them once, so that a bad file stops the start before the directory is touched.
func loadCredentials(s *settings.Resolved, c clock.Clock) (trust.Source, error) {
	if !s.Secure() {
		return nil, nil //nolint:nilnil // a driver needs none
	}
	source := trust.NewSource(trust.Options{
		Config: s.TLS, CAFile: s.TLSCA, CertFile: s.TLSCert, KeyFile: s.TLSKey, Allow: s.TLSAllow, AllowFile: s.TLSAllowFile,
	}, func() time.Time { return time.UnixMilli(c.Now().WallMs) })
	_, err := source()
	return source, err
}

// makeNetwork returns the network that channels use: the world's own, inside the secure layer if
// there are credentials.
func (e *Engine) makeNetwork(credentials trust.Source, report func(error)) (udp.Network, error) {
	w := e.world
	if credentials == nil {
		return w.Network, nil
	}
	counts, err := e.cnc.Allocator.AllocateSecurity(w.Clock.Now())
	if err != nil {
		return nil, err
	}
	e.secure, err = secure.New(secure.Config{
		Network: w.Network, Credentials: credentials, Clock: w.Clock, Rand: cmp.Or(w.Entropy, rand.Reader),
		Counters: counts, Report: report, Inline: w.Inline, GenerationBits: w.GenerationBits,
	})
	if err != nil {
		return nil, err
	}
	e.onStop(e.secure.Close)
	for _, t := range e.threads {
		t.duties = slices.Insert(t.duties, 0, agent.Duty(e.secure.Duty(t.poller)))
	}
	return e.secure, nil
}
