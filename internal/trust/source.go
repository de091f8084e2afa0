package trust

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// maxFileLength bounds what is read of a file.
const maxFileLength = 4 << 20

// Options says where credentials come from: Config, or else the three files.
type Options struct {
	Config                    *tls.Config
	CAFile, CertFile, KeyFile string

	// If either of these is set, peers must have a name from one of them.
	Allow     []string
	AllowFile string // a name on each line; # starts a comment
}

// NewSource returns a source that reads the files, or asks the Config, on every call.
func NewSource(o Options, now func() time.Time) Source {
	s := &source{Options: o, now: now}
	return s.load
}

// source renews the CAs, the certificate and the allowed names each by itself, so that a bad
// certificate file cannot keep a peer admitted whose name has been removed.
type source struct {
	Options
	now     func() time.Time
	last    *Credentials
	digests [3][sha256.Size]byte // of what each part of last was made from
}

// part is one part of the credentials: the bytes that it depends on, and how to make it from them.
type part struct {
	inputs [][]byte
	err    error // of reading them
	apply  func(*Credentials) error
}

func (s *source) load() (*Credentials, error) {
	var (
		next    Credentials
		changed bool
		errs    []error
	)
	if s.last != nil {
		next = *s.last
	}
	digests := s.digests
	for i, p := range [...]part{s.authorities(), s.certificate(), s.allowed()} {
		var sum [sha256.Size]byte
		for _, input := range p.inputs {
			sum = sha256.Sum256(append(sum[:], input...))
		}
		if p.err == nil && (s.last == nil || sum != digests[i]) {
			if p.err = p.apply(&next); p.err == nil {
				digests[i], changed = sum, true
			}
		}
		errs = append(errs, p.err)
	}
	err := errors.Join(errs...)
	if changed && (s.last != nil || err == nil) {
		s.last, s.digests = &next, digests
	}
	return s.last, err
}

func (s *source) authorities() part {
	if s.Config != nil {
		return part{apply: func(c *Credentials) error { return c.setConfig(s.Config) }}
	}
	pem, err := read("TLS CA file", s.CAFile)
	return part{[][]byte{pem}, err, func(c *Credentials) error {
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(pem) {
			return fmt.Errorf("the TLS CA file %s holds no PEM certificate", s.CAFile)
		}
		return c.setConfig(&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13})
	}}
}

func (s *source) certificate() part {
	if s.Config != nil {
		given, err := certificateOf(s.Config)
		if err != nil {
			return part{err: err}
		}
		return part{given.Certificate, nil, func(c *Credentials) error {
			return c.setCertificate("the certificate of the tls.Config", *given, s.now())
		}}
	}
	pem, errCert := read("TLS certificate file", s.CertFile)
	key, errKey := read("TLS key file", s.KeyFile)
	return part{[][]byte{pem, key}, errors.Join(errCert, errKey), func(c *Credentials) error {
		pair, err := s.parsePair(pem, key)
		if err != nil {
			return err
		}
		return c.setCertificate("the TLS certificate file "+s.CertFile, pair, s.now())
	}}
}

func (s *source) allowed() (p part) {
	var text []byte
	if s.AllowFile != "" {
		text, p.err = read("file of allowed peers", s.AllowFile)
	}
	p.inputs = [][]byte{text}
	p.apply = func(c *Credentials) error {
		c.Allowed, c.Restricted = slices.Concat(s.Allow, parseNames(text)), len(s.Allow) > 0 || s.AllowFile != ""
		return nil
	}
	return p
}

func parseNames(text []byte) (names []string) {
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if name := strings.TrimSpace(line); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// read returns a file's contents. Its error says what the file is for, and never quotes a key.
func read(what, path string) ([]byte, error) {
	data, err := readFile(path)
	if err != nil && strings.Contains(path, "-----BEGIN") {
		return nil, fmt.Errorf("the %s must be given as a path, not as the file's contents", what)
	} else if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", what, err)
	}
	return data, nil
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileLength+1))
	if len(data) > maxFileLength {
		return nil, fmt.Errorf("%s is longer than %d bytes", path, maxFileLength)
	}
	return data, err
}

func certificateOf(c *tls.Config) (certificate *tls.Certificate, err error) {
	switch {
	case c.GetCertificate != nil:
		certificate, err = c.GetCertificate(&tls.ClientHelloInfo{})
	case c.GetClientCertificate != nil:
		certificate, err = c.GetClientCertificate(&tls.CertificateRequestInfo{})
	}
	if certificate == nil && len(c.Certificates) > 0 {
		certificate = &c.Certificates[0]
	}
	if err != nil {
		return nil, fmt.Errorf("getting the certificate of the tls.Config: %w", err)
	}
	if certificate == nil || len(certificate.Certificate) == 0 {
		return nil, errors.New("the tls.Config has no certificate: set Certificates or GetCertificate")
	}
	return certificate, nil
}

func (c *Credentials) setConfig(config *tls.Config) error {
	switch {
	case config.InsecureSkipVerify:
		return errors.New("the tls.Config sets InsecureSkipVerify, but a driver always verifies its peers")
	case config.RootCAs == nil && config.ClientCAs == nil:
		return errors.New("the tls.Config has no RootCAs, and a driver never trusts the system's")
	case config.MaxVersion != 0 && config.MaxVersion < tls.VersionTLS13:
		return errors.New("the tls.Config has a MaxVersion below TLS 1.3")
	case config.GetConfigForClient != nil:
		return errors.New("the tls.Config sets GetConfigForClient, which a driver does not call: use GetCertificate and VerifyConnection")
	}
	c.Config, c.ServerCAs, c.ClientCAs = config, cmp.Or(config.RootCAs, config.ClientCAs), cmp.Or(config.ClientCAs, config.RootCAs)
	return nil
}

func (o Options) parsePair(pem, key []byte) (tls.Certificate, error) {
	if !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return tls.Certificate{}, fmt.Errorf("the TLS certificate file %s holds no PEM certificate", o.CertFile)
	}
	if !bytes.Contains(key, []byte("PRIVATE KEY-----")) {
		return tls.Certificate{}, fmt.Errorf("the TLS key file %s holds no PEM private key", o.KeyFile)
	}
	pair, err := tls.X509KeyPair(pem, key)
	if err != nil {
		err = fmt.Errorf("the TLS key file %s is not an unencrypted key for the certificate in %s: %w", o.KeyFile, o.CertFile, err)
	}
	return pair, err
}

func (c *Credentials) setCertificate(origin string, certificate tls.Certificate, now time.Time) error {
	if err := checkOwn(&certificate, now); err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	c.Certificate = &certificate
	return nil
}

// checkOwn finds the faults for which any peer would refuse a certificate, and sets its Leaf.
// It does not check the issuer, since the peers may trust other CAs than this driver does.
func checkOwn(c *tls.Certificate, now time.Time) (err error) {
	if c.Leaf, err = x509.ParseCertificate(c.Certificate[0]); err != nil {
		return err
	}
	leaf := c.Leaf
	permits := func(usage x509.ExtKeyUsage) bool {
		return len(leaf.ExtKeyUsage) == 0 || slices.Contains(leaf.ExtKeyUsage, usage) || slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageAny)
	}
	signer, _ := c.PrivateKey.(crypto.Signer)
	public, _ := leaf.PublicKey.(interface{ Equal(x crypto.PublicKey) bool })
	switch {
	case signer == nil || public == nil || !public.Equal(signer.Public()):
		return errors.New("the private key does not match it")
	case now.After(leaf.NotAfter):
		return fmt.Errorf("it expired at %s", leaf.NotAfter.Format(time.RFC3339))
	case now.Before(leaf.NotBefore):
		return fmt.Errorf("it is not valid until %s", leaf.NotBefore.Format(time.RFC3339))
	case !permits(x509.ExtKeyUsageServerAuth) || !permits(x509.ExtKeyUsageClientAuth):
		return errors.New("its extended key usage must have both serverAuth and clientAuth, since either driver may start a handshake")
	}
	return nil
}
