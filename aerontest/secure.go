package aerontest

import (
	"crypto/tls"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/certs"
)

const certificateLifetime = 30 * 24 * time.Hour

// testCA lives only in the memory of the test's process.
var testCA = sync.OnceValues(func() (certs.Pair, error) { return certs.NewCA("aerontest", time.Now(), certificateLifetime) })

// StartSecure starts a driver that encrypts its UDP channels, and that its peers know by name.
// All such drivers of one process trust each other.
func StartSecure(tb testing.TB, name string) *Driver {
	tb.Helper()
	return StartWith(tb, driver.Config{TLS: TLSConfig(tb, name)})
}

// TLSConfig returns the credentials that [StartSecure] would give a driver, for use with [StartWith].
func TLSConfig(tb testing.TB, name string) *tls.Config {
	tb.Helper()
	ca, err := testCA()
	if err != nil {
		tb.Fatal("aerontest:", err)
	}
	host, err := ca.Issue(name, time.Now(), certificateLifetime)
	if err != nil {
		tb.Fatal("aerontest:", err)
	}
	return host.Config(ca)
}
