// Package certs makes a certificate authority and host certificates, for trials and tests.
package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"time"
)

// backdate lets hosts whose clocks are a little behind accept a new certificate.
const backdate = time.Hour

// Pair is a certificate and its private key. Its Leaf is set.
type Pair tls.Certificate

// NewCA returns a self-signed authority that is valid from now for the given time.
func NewCA(name string, now time.Time, valid time.Duration) (Pair, error) {
	return create(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageCertSign,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil, now, valid)
}

// Issue returns a host's certificate, signed by the authority p.
func (p Pair) Issue(name string, now time.Time, valid time.Duration) (Pair, error) {
	if !p.Leaf.IsCA {
		return Pair{}, errors.New("the issuer's certificate is not that of a CA")
	}
	return create(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}, BasicConstraintsValid: true,
	}, &p, now, valid)
}

func create(template *x509.Certificate, issuer *Pair, now time.Time, valid time.Duration) (Pair, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if issuer == nil {
		issuer = &Pair{Leaf: template, PrivateKey: private}
	}
	template.NotBefore, template.NotAfter = now.Add(-backdate), now.Add(valid)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, public, issuer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return Pair{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}, err
}

// PEM returns the contents of p's certificate file and key file.
func (p Pair) PEM() (certificate, key []byte, err error) {
	der, err := x509.MarshalPKCS8PrivateKey(p.PrivateKey)
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Leaf.Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

// Config returns the TLS configuration of a host that has the certificate p and trusts ca.
func (p Pair) Config(ca Pair) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	return &tls.Config{Certificates: []tls.Certificate{tls.Certificate(p)}, RootCAs: roots, MinVersion: tls.VersionTLS13}
}
