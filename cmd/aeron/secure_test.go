package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aeron/aeron/aeronprom"
	"github.com/aeron/aeron/driver"
)

func TestObserversNamePeersAndRefusals(t *testing.T) {
	dir := t.TempDir()
	if code, out := runCerts(t, dir, "--valid", "24h", "london", "paris", "rome"); code != 0 {
		t.Fatal(out)
	}
	launch := func(name string, allow ...string) site {
		base := filepath.Join(dir, name)
		s, _ := launchSite(t, driver.Config{TLSCA: filepath.Join(dir, "ca.pem"), TLSCert: base + ".pem", TLSKey: base + ".key", TLSAllow: allow})
		return s
	}
	london, paris, rome := launch("london"), launch("paris", "london"), launch("rome")
	_, address := paris.listen("reader", 1)
	london.publish("writer", "aeron:udp?endpoint="+address, 1)
	rome.publish("writer", "aeron:udp?endpoint="+address, 1)

	nothing := func() {}
	paris.shows(nothing, "streams --sample 0", "london (TLS)")
	london.shows(nothing, "streams --sample 0", "to paris (TLS)")
	paris.shows(nothing, "doctor", "UDP is encrypted", "certificate expires at", "the peer's name is not allowed", `"rome"`)
	rome.shows(nothing, "doctor", "is not connected: the peer says that this driver's name is not allowed")
	scrape := httptest.NewRecorder()
	aeronprom.Handler(paris.dir).ServeHTTP(scrape, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	const refused = `aeron_tls_events_total{event="peer_not_allowed"} `
	if text := scrape.Body.String(); !containsAll(text, "aeron_tls_sessions 1", refused) || strings.Contains(text, refused+"0") {
		t.Errorf("the metrics are:\n%s", text)
	}
}

func TestNoKeyIsPrinted(t *testing.T) {
	dir := t.TempDir()
	runCerts(t, dir, "london", "paris")
	s, path := site{t, filepath.Join(dir, "driver")}, func(name string) string { return filepath.Join(dir, name) }
	key, err := os.ReadFile(path("london.key"))
	s.check(err)
	for want, args := range map[string][]string{
		"aeron.tls.key=":       {"--tls-cert", path("london.pem"), "--tls-key", path("london.key"), "--print"},
		path("london.key"):     {"--tls-cert", path("paris.pem"), "--tls-key", path("london.key")},
		"--tls-allow is empty": {"--tls-cert", path("london.pem"), "--tls-key", path("london.key"), "--tls-allow", ""},
		"read only from files": {"--tls-cert", path("london.pem"), "--tls-key=" + string(key)},
	} {
		o := s.run(append([]string{"driver", "--tls-ca", path("ca.pem")}, args...)...)
		if text := o.String(); !strings.Contains(text, want) || strings.Contains(text, strings.Split(string(key), "\n")[1]) {
			t.Errorf("want %q and no key, got %s", want, text)
		}
	}
}
