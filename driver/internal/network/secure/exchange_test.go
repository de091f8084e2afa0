package secure

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/trust"
)

// chained returns credentials as a company's CA might issue them: ECDSA keys, an intermediate, and
// the given number of names.
func (r *rig) chained(names int) *trust.Credentials {
	issue := func(template, parent *x509.Certificate, parentKey any) (*x509.Certificate, any) {
		key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		template.NotBefore, template.NotAfter = r.now().Add(-time.Hour), r.now().Add(time.Hour)
		return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)))), key
	}
	middle := &x509.Certificate{Subject: pkix.Name{CommonName: "intermediate"}, IsCA: true, BasicConstraintsValid: true}
	intermediate, signer := issue(middle, r.ca.Leaf, r.ca.PrivateKey)
	template := &x509.Certificate{}
	for i := range names {
		template.DNSNames = append(template.DNSNames, fmt.Sprintf("host-%04d.example", i))
	}
	leaf, key := issue(template, intermediate, signer)
	c := r.credentialsFor(r.ca, "replaced", time.Hour)
	c.Certificate = &tls.Certificate{Certificate: [][]byte{leaf.Raw, intermediate.Raw}, PrivateKey: key, Leaf: leaf}
	return c
}

func TestHandshakeWithLongChainsAndAHelloRetry(t *testing.T) {
	r := newRig(t)
	r.ca.Leaf.MaxPathLen, r.ca.Leaf.MaxPathLenZero = -1, false
	r.network.Loss, r.network.Reorder, r.network.Jitter = 0.2, 0.5, 10*time.Millisecond
	a, b := r.nodeWith(1, r.chained(1000)), r.nodeWith(2, r.chained(1000))
	a.credentials.Config.CurvePreferences = nil
	b.credentials.Config.CurvePreferences = []tls.CurveID{tls.CurveP384}
	b.restrict("host-0007.example")
	r.during(3*time.Second, func() { a.send(b.addr, "x") })
	expect(t, "some arrived", len(b.got) > 0, true)
	expect(t, "the name that was allowed", b.got[0].Peer.Name, "host-0007.example")
}

func TestAChainThatIsTooLongIsReported(t *testing.T) {
	r := newRig(t)
	a := r.nodeWith(1, r.chained(2000))
	a.send(r.node(2).addr, "x")
	r.run(100 * time.Millisecond)
	expect(t, "reported", strings.Contains(fmt.Sprint(a.reports), errHandshakeSize.Error()), true)
}
