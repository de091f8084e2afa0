package driver_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/certs"
)

// awaitRefusal waits until Send fails with an error that has the given text.
func awaitRefusal(t *testing.T, pub *aeron.Publication, want string) {
	t.Helper()
	eventually(t, want, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		_, err := pub.Send(ctx, nil)
		return errors.Is(err, aeron.ErrNotConnected) && strings.Contains(err.Error(), want)
	})
}

func TestSendNamesTheCauseOfARefusal(t *testing.T) {
	foreignCA := must(certs.NewCA("foreign", time.Now(), time.Hour))
	known := func(allow ...string) driver.Config {
		return driver.Config{TLS: aerontest.TLSConfig(t, "london"), TLSAllow: allow}
	}
	foreign := driver.Config{TLS: must(foreignCA.Issue("paris", time.Now(), time.Hour)).Config(foreignCA)}
	for want, c := range map[string][2]driver.Config{
		"the peer's certificate is from an unknown CA": {known(), foreign},
		"the peer's name is not allowed":               {known("rome"), known()},
		"this driver's name is not allowed":            {known(), known("rome")},
		"the peer speaks plain text":                   {known(), {}},
		"the peer requires encryption":                 {{}, known()},
	} {
		t.Run(want, func(t *testing.T) {
			ctx, channel := patient(t), aerontest.UDPChannel(t)
			sub := must(connect(t, launch(t, c[1])).AddSubscription(ctx, channel, 1))
			awaitRefusal(t, must(connect(t, launch(t, c[0])).AddPublication(ctx, channel, 1)), want)
			if sub.IsConnected() {
				t.Error("the subscription has an image")
			}
		})
	}
}

// writeCredentials gives a host new files in dir, and returns their settings.
func writeCredentials(t *testing.T, dir string, ca certs.Pair, name string) driver.Config {
	cfg := driver.Config{TLSCA: filepath.Join(dir, "ca.pem"), TLSCert: filepath.Join(dir, name+".pem"), TLSKey: filepath.Join(dir, name+".key")}
	root, _, errCA := ca.PEM()
	certificate, key, err := must(ca.Issue(name, time.Now(), time.Hour)).PEM()
	check(t, errors.Join(errCA, err, os.WriteFile(cfg.TLSCA, root, 0o600), os.WriteFile(cfg.TLSCert, certificate, 0o600), os.WriteFile(cfg.TLSKey, key, 0o600)))
	return cfg
}

func TestFilesAreReloadedUnderALiveStream(t *testing.T) {
	t.Parallel()
	ctx, channel, dir, ca := patient(t), aerontest.UDPChannel(t), t.TempDir(), must(certs.NewCA("ca", time.Now(), time.Hour))
	receiving := writeCredentials(t, dir, ca, "paris")
	receiving.TLSAllowFile = filepath.Join(dir, "allowed")
	check(t, os.WriteFile(receiving.TLSAllowFile, []byte("london\n"), 0o600))
	sending := writeCredentials(t, dir, ca, "london")
	sending.ConnectionTimeout = 2 * time.Second
	london, paris := launch(t, sending), launch(t, receiving)
	sub, pub := must(connect(t, paris).AddSubscription(ctx, channel, 1)), must(connect(t, london).AddPublication(ctx, channel, 1))
	relay(t, pub, "before", sub)
	image, n := sub.ImageBySessionID(pub.SessionID()), 0

	writeCredentials(t, dir, ca, "paris")
	eventually(t, "a new handshake", func() bool {
		n++
		relay(t, pub, fmt.Sprint(n), sub)
		return tlsCount(paris, "reloads") > 0 && tlsCount(london, "handshakes") > 1
	})
	if relay(t, pub, "after", sub); image.IsClosed() {
		t.Error("the image did not outlive the certificate")
	}
	checkQuiet(t, london, paris)

	check(t, os.WriteFile(receiving.TLSAllowFile, nil, 0o600))
	awaitRefusal(t, pub, "this driver's name is not allowed")
}
