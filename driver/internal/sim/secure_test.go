package sim

import (
	"crypto/tls"
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/engine"
	"github.com/aeron/aeron/internal/certs"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/settings"
)

var secureSeedCount = flag.Uint64("secure-seeds", 45, "how many seeds to run with encryption")

// secureSettings are quickSettings for drivers that encrypt. Each host fills in its own TLS.
var secureSettings = sync.OnceValue(func() *settings.Resolved {
	s := *quickSettings()
	s.TLS, s.CountersBufferLength = &tls.Config{}, 2*s.CountersBufferLength
	return &s
})

// simCertificates returns a CA, and a certificate and its renewal that all hosts share.
var simCertificates = sync.OnceValues(func() (certs.Pair, [2]certs.Pair) {
	now := time.UnixMilli(new(clock.Fake).Now().WallMs)
	ca := must(certs.NewCA("ca", now, 24*time.Hour))
	return ca, [2]certs.Pair{must(ca.Issue("host", now, time.Hour)), must(ca.Issue("host", now, time.Hour))}
})

// secure gives a driver a certificate that is soon replaced, and keys that wear out quickly.
func (h *host) secure(s *settings.Resolved, w *engine.World) {
	ca, issued := simCertificates()
	renewAt := h.now().Add(time.Duration(h.rand.Int64N(int64(2 * silence))))
	s.TLS = issued[0].Config(ca)
	s.TLS.CurvePreferences = []tls.CurveID{tls.X25519} // the cheapest
	s.TLS.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if h.now() < renewAt {
			return (*tls.Certificate)(&issued[0]), nil
		}
		return (*tls.Certificate)(&issued[1]), nil
	}
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], h.rand.Uint64())
	w.Entropy, w.GenerationBits = rand.NewChaCha8(seed), 8
}

// tallySecurity adds a stopped driver's counts to the world's. Nobody in the simulator forges or is refused.
func (h *host) tallySecurity() {
	for id, typeID := range h.file.Counters.All() {
		which, ok := counters.SecurityIDOf(h.file.Counters.Key(id))
		if typeID != counters.TypeSecurity || !ok {
			continue
		}
		n := must(h.file.Counters.Counter(id)).Get()
		if n != 0 && (which == counters.SecureSessions || which == counters.DroppedForged || which >= counters.DroppedPlain) {
			h.Errorf("%s ended with %s at %d", h.addr, which.Name(), n)
		}
		if h.security == nil {
			h.security = map[counters.SecurityID]int64{}
		}
		h.security[which] += n
	}
}

func TestSecureSeeds(t *testing.T) {
	total, played := map[counters.SecurityID]int64{}, 0
	for seed := *firstSeed; seed < *firstSeed+*secureSeedCount; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			w, _ := playWith(t, seed, secureSettings())
			for which, n := range w.security {
				total[which] += n
			}
			played++
		})
	}
	for _, which := range []counters.SecurityID{counters.Handshakes, counters.KeyChanges, counters.CredentialReloads, counters.DroppedReplayed} {
		if played >= 20 && total[which] == 0 {
			t.Errorf("no seed had any %s", which.Name())
		}
	}
}

func TestASecureSeedRepeatsItself(t *testing.T) {
	for seed := range uint64(topologies) {
		_, a := playWith(t, seed, secureSettings())
		if _, b := playWith(t, seed, secureSettings()); a != b {
			t.Errorf("seed %d sent different packets the second time", seed)
		}
	}
}

func TestSecureStreamResumesAfterANATChangesAPort(t *testing.T) {
	for host, c := range []struct {
		shape        topology
		subscription string
	}{{unicast, plainChannel}, {dynamicCast, "aeron:udp?endpoint=0.0.0.0:0|control=10.0.0.1:5000"}} {
		config := *defaultSettings()
		config.TLS, config.CountersBufferLength = secureSettings().TLS, secureSettings().CountersBufferLength
		s := connect(newWorld(t, 1, 2, &config), c.shape, "|term-length=64k", c.subscription)
		s.disguise(s.hosts[host], s.hosts[host].addr, 7)
		s.publisher.quota = 200 // several windows
		if took := s.catchUp(); took > 2*time.Second || s.subscribers[1].joins != 1 || s.publisher.writer.Log().Missed() != 0 {
			t.Errorf("behind host %d's NAT it took %v and %d joins", host, took, s.subscribers[1].joins)
		}
	}
}
