package trust

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/certs"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var testCA = must(certs.NewCA("ca", time.Now(), time.Hour))

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func pemOf(p certs.Pair) (certificate, key []byte) {
	certificate, key, err := p.PEM()
	return must(certificate, err), key
}

func issue(name string, valid time.Duration) certs.Pair {
	return must(testCA.Issue(name, time.Now(), valid))
}

func files(t *testing.T) Options {
	dir := t.TempDir()
	o := Options{CAFile: filepath.Join(dir, "ca.pem"), CertFile: filepath.Join(dir, "host.pem"), KeyFile: filepath.Join(dir, "host.key")}
	ca, _ := pemOf(testCA)
	certificate, key := pemOf(issue("host", time.Hour))
	write(t, o.CAFile, ca)
	write(t, o.CertFile, certificate)
	write(t, o.KeyFile, key)
	return o
}

func TestBadFilesAreNamedAndNotQuoted(t *testing.T) {
	_, otherKey := pemOf(issue("other", time.Hour))
	expired, expiredKey := pemOf(issue("old", -time.Minute))
	for want, spoil := range map[string]func(*testing.T, *Options) string{
		"reading the TLS key file":          func(_ *testing.T, o *Options) string { o.KeyFile += "x"; return o.KeyFile },
		"reading the file of allowed":       func(_ *testing.T, o *Options) string { o.AllowFile = o.CAFile + "x"; return o.AllowFile },
		"not as the file's contents":        func(_ *testing.T, o *Options) string { o.KeyFile = string(otherKey); return "key file" },
		"ca.pem holds no PEM certificate":   func(t *testing.T, o *Options) string { write(t, o.CAFile, otherKey); return o.CAFile },
		"host.key holds no PEM certificate": func(_ *testing.T, o *Options) string { o.CertFile = o.KeyFile; return o.KeyFile },
		"holds no PEM private key":          func(t *testing.T, o *Options) string { write(t, o.KeyFile, nil); return o.KeyFile },
		"does not match":                    func(t *testing.T, o *Options) string { write(t, o.KeyFile, otherKey); return o.KeyFile },
		"is longer than": func(t *testing.T, o *Options) string {
			write(t, o.CAFile, make([]byte, maxFileLength+1))
			return o.CAFile
		},
		"it expired at": func(t *testing.T, o *Options) string {
			write(t, o.CertFile, expired)
			write(t, o.KeyFile, expiredKey)
			return o.CertFile
		},
	} {
		t.Run(want, func(t *testing.T) {
			o := files(t)
			file := spoil(t, &o)
			_, err := NewSource(o, time.Now)()
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), file) {
				t.Fatalf("got %v", err)
			}
			if body := strings.Split(string(otherKey), "\n")[1]; strings.Contains(err.Error(), body) {
				t.Errorf("the error holds a key: %v", err)
			}
		})
	}
}

func TestUnsafeConfigsAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*tls.Config){
		"InsecureSkipVerify": func(c *tls.Config) { c.InsecureSkipVerify = true },
		"no RootCAs":         func(c *tls.Config) { c.RootCAs = nil },
		"no certificate":     func(c *tls.Config) { c.Certificates = nil },
		"MaxVersion":         func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 },
		"does not match":     func(c *tls.Config) { c.Certificates[0].PrivateKey = testCA.PrivateKey },
	} {
		config := issue("host", time.Hour).Config(testCA)
		spoil(config)
		if _, err := NewSource(Options{Config: config}, time.Now)(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestASourceFollowsItsFiles(t *testing.T) {
	o := files(t)
	o.Allow, o.AllowFile = []string{"first"}, o.CAFile+".allow"
	write(t, o.AllowFile, []byte("# sites\n Second.example \r\nthird # for now\n"))
	source := NewSource(o, time.Now)
	admits := func(name string) bool {
		_, err := must(source()).Verify(tls.ConnectionState{PeerCertificates: []*x509.Certificate{issue(name, time.Hour).Leaf}}, true, time.Now())
		if err != nil && !errors.Is(err, ErrNotAllowed) {
			t.Fatal(err)
		}
		return err == nil
	}
	before := must(source())
	if !admits("first") || !admits("second.example") || !admits("third") || admits("sites") || must(source()) != before {
		t.Errorf("the allowed names are %q", before.Allowed)
	}
	write(t, o.AllowFile, nil)
	if admits("third") || !admits("first") {
		t.Error("the emptied file was not read")
	}
	certificate, key := pemOf(issue("renewed", time.Hour))
	write(t, o.CertFile, certificate)
	write(t, o.AllowFile, []byte("fourth"))
	if c, err := source(); err == nil || c.Certificate != before.Certificate || !c.allows("fourth") {
		t.Errorf("with a certificate but not its key: %v, and the allowed names are %q", err, c.Allowed)
	}
	write(t, o.KeyFile, key)
	if name := must(source()).Certificate.Leaf.DNSNames[0]; name != "renewed" {
		t.Errorf("the certificate is that of %s", name)
	}
}

func FuzzFiles(f *testing.F) {
	certificate, key := pemOf(issue("host", time.Hour))
	f.Add(certificate, key, []byte("a # b\nc"))
	f.Fuzz(func(t *testing.T, certificate, key, allow []byte) {
		var c Credentials
		if pair, err := (Options{}).parsePair(certificate, key); err == nil && c.setCertificate("", pair, time.Now()) == nil && c.Certificate.Leaf == nil {
			t.Error("a certificate has no leaf")
		}
		for _, name := range parseNames(allow) {
			if name == "" || strings.ContainsAny(name, "#\n") {
				t.Errorf("%q is allowed", name)
			}
		}
	})
}
