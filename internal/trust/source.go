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
	var (
		last   *Credentials
		digest [sha256.Size]byte
	)
	return func() (*Credentials, error) {
		in, err := o.read()
		if err != nil {
			return nil, err
		}
		if sum := in.digest(); last == nil || sum != digest {
			fresh, err := o.parse(in, now())
			if err != nil {
				return nil, err
			}
			last, digest = fresh, sum
		}
		return last, nil
	}
}

// inputs is all that can change between two calls of a source.
type inputs struct {
	ca, cert, key, allow []byte
	given                *tls.Certificate // by the Config
}

func (in inputs) digest() (sum [sha256.Size]byte) {
	parts := [][]byte{in.ca, in.cert, in.key, in.allow}
	if in.given != nil {
		parts = append(parts, in.given.Certificate...)
	}
	for _, part := range parts {
		sum = sha256.Sum256(append(sum[:], part...))
	}
	return sum
}

func (o Options) read() (in inputs, err error) {
	read := func(what, path string) []byte {
		if path == "" || err != nil {
			return nil
		}
		data, failure := readFile(path)
		if failure != nil && strings.Contains(path, "-----BEGIN") {
			err = fmt.Errorf("the %s must be given as a path, not as the file's contents", what)
		} else if failure != nil {
			err = fmt.Errorf("reading the %s: %w", what, failure)
		}
		return data
	}
	in.ca, in.cert, in.key = read("TLS CA file", o.CAFile), read("TLS certificate file", o.CertFile), read("TLS key file", o.KeyFile)
	in.allow = read("file of allowed peers", o.AllowFile)
	if err == nil && o.Config != nil {
		in.given, err = certificateOf(o.Config)
	}
	return in, err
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

func (o Options) parse(in inputs, now time.Time) (c *Credentials, err error) {
	origin := "the TLS certificate file " + o.CertFile
	if o.Config != nil {
		origin = "the certificate of the tls.Config"
		c, err = fromConfig(o.Config, *in.given)
	} else {
		c, err = o.fromFiles(in)
	}
	if err != nil {
		return nil, err
	}
	if err := checkOwn(c.Certificate, now); err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	c.Allowed, c.Restricted = slices.Clone(o.Allow), len(o.Allow) > 0 || o.AllowFile != ""
	for line := range strings.Lines(string(in.allow)) {
		line, _, _ = strings.Cut(line, "#")
		if name := strings.TrimSpace(line); name != "" {
			c.Allowed = append(c.Allowed, name)
		}
	}
	return c, nil
}

func fromConfig(config *tls.Config, certificate tls.Certificate) (*Credentials, error) {
	switch {
	case config.InsecureSkipVerify:
		return nil, errors.New("the tls.Config sets InsecureSkipVerify, but a driver always verifies its peers")
	case config.RootCAs == nil && config.ClientCAs == nil:
		return nil, errors.New("the tls.Config has no RootCAs, and a driver never trusts the system's")
	case config.MaxVersion != 0 && config.MaxVersion < tls.VersionTLS13:
		return nil, errors.New("the tls.Config has a MaxVersion below TLS 1.3")
	case config.GetConfigForClient != nil:
		return nil, errors.New("the tls.Config sets GetConfigForClient, which a driver does not call: use GetCertificate and VerifyConnection")
	}
	return &Credentials{
		Certificate: &certificate, Config: config,
		ServerCAs: cmp.Or(config.RootCAs, config.ClientCAs), ClientCAs: cmp.Or(config.ClientCAs, config.RootCAs),
	}, nil
}

func (o Options) fromFiles(in inputs) (*Credentials, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(in.ca) {
		return nil, fmt.Errorf("the TLS CA file %s holds no PEM certificate", o.CAFile)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(in.cert) {
		return nil, fmt.Errorf("the TLS certificate file %s holds no PEM certificate", o.CertFile)
	}
	if !bytes.Contains(in.key, []byte("PRIVATE KEY-----")) {
		return nil, fmt.Errorf("the TLS key file %s holds no PEM private key", o.KeyFile)
	}
	certificate, err := tls.X509KeyPair(in.cert, in.key)
	if err != nil {
		return nil, fmt.Errorf("the TLS key file %s is not an unencrypted key for the certificate in %s: %w", o.KeyFile, o.CertFile, err)
	}
	return &Credentials{Certificate: &certificate, Config: &tls.Config{MinVersion: tls.VersionTLS13}, ServerCAs: roots, ClientCAs: roots}, nil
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
