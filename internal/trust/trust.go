// Package trust holds a driver's TLS credentials, and decides which peers they admit.
package trust

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Why a peer is refused.
var (
	ErrUnknownCA  = errors.New("the certificate is from an unknown CA")
	ErrExpired    = errors.New("the certificate has expired or is not yet valid")
	ErrNotAllowed = errors.New("the name is not allowed")
)

// Credentials are a driver's certificate and its rules for peers, at one moment. They never change.
type Credentials struct {
	Certificate *tls.Certificate // its Leaf is set
	Config      *tls.Config      // the user's, for its curves and its checks of peers; never nil

	// ServerCAs verify a peer that answers a handshake, and ClientCAs one that starts it.
	ServerCAs, ClientCAs *x509.CertPool

	// Allowed is the names that peers may have, if Restricted is set.
	Allowed    []string
	Restricted bool
}

// Source returns the current credentials: the same pointer for as long as nothing has changed.
// Once it has succeeded, a later error comes with credentials that keep the last good version of
// each bad part. It may block, and is called by one goroutine at a time.
type Source func() (*Credentials, error)

// Identity is what a peer's certificate proves.
type Identity struct {
	Name    string
	Expires time.Time
}

// Verify checks the peer of a connection, which was the TLS client if client is set. The identity
// has a name whenever a trusted CA has signed the certificate, even if the peer is refused.
func (c *Credentials) Verify(state tls.ConnectionState, client bool, now time.Time) (Identity, error) {
	if len(state.PeerCertificates) == 0 {
		return Identity{}, errors.New("the peer has no certificate")
	}
	leaf := state.PeerCertificates[0]
	options := x509.VerifyOptions{Roots: c.ServerCAs, Intermediates: x509.NewCertPool(), CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	if client {
		options.Roots, options.KeyUsages[0] = c.ClientCAs, x509.ExtKeyUsageClientAuth
	}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	chains, err := leaf.Verify(options)
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return Identity{}, ErrExpired
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return Identity{}, ErrUnknownCA
	} else if err != nil {
		return Identity{}, err
	}
	names := namesOf(leaf)
	identity := Identity{Name: names[0], Expires: expiry(chains)}
	if c.Restricted {
		i := slices.IndexFunc(names, c.allows)
		if i < 0 {
			return identity, ErrNotAllowed
		}
		identity.Name = names[i]
	}
	state.VerifiedChains = chains
	if err := c.askUser(state); err != nil {
		return identity, fmt.Errorf("%w: %w", ErrNotAllowed, err)
	}
	return identity, nil
}

func (c *Credentials) allows(name string) bool {
	return slices.ContainsFunc(c.Allowed, func(allowed string) bool {
		// Host names have no case, but the path of a URI has.
		return name == allowed || !strings.Contains(name, "/") && strings.EqualFold(name, allowed)
	})
}

// HasUserChecks reports whether the user's own functions judge peers. Their verdict may change
// while the credentials stay the same.
func (c *Credentials) HasUserChecks() bool {
	return c.Config.VerifyPeerCertificate != nil || c.Config.VerifyConnection != nil
}

func (c *Credentials) askUser(state tls.ConnectionState) error {
	if verify := c.Config.VerifyPeerCertificate; verify != nil {
		var raw [][]byte
		for _, certificate := range state.PeerCertificates {
			raw = append(raw, certificate.Raw)
		}
		if err := verify(raw, state.VerifiedChains); err != nil {
			return err
		}
	}
	if verify := c.Config.VerifyConnection; verify != nil {
		return verify(state)
	}
	return nil
}

// namesOf returns a certificate's DNS names, URIs and IP addresses, or else its common name.
// The common name is a last resort because a CA's name constraints do not cover it.
func namesOf(leaf *x509.Certificate) []string {
	names := slices.Clone(leaf.DNSNames)
	for _, uri := range leaf.URIs {
		names = append(names, uri.String())
	}
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	if len(names) > 0 {
		return names
	}
	if leaf.Subject.CommonName != "" {
		return []string{leaf.Subject.CommonName}
	}
	return []string{"serial " + leaf.SerialNumber.String()}
}

// expiry returns when the longest-lived chain ends.
func expiry(chains [][]*x509.Certificate) (last time.Time) {
	for _, chain := range chains {
		first := slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		if first.NotAfter.After(last) {
			last = first.NotAfter
		}
	}
	return last
}
