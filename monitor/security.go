package monitor

import (
	"fmt"
	"time"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// namePeers sets the Peers of the streams that are secure.
func namePeers(streams []Stream, list []Counter) {
	peers := map[int64]string{}
	for i := range list {
		if c := &list[i]; c.TypeID == counters.TypePeer {
			peers[c.RegistrationID] = counters.DecodePeer(c.Label)
		}
	}
	for i := range streams {
		streams[i].Peers = peers[streams[i].ID]
	}
}

// refusals pairs each count of failures to connect with its explanation.
var refusals = []struct {
	counter counters.SecurityID
	reason  logbuf.Reason
}{
	{counters.PeerUnknownCA, logbuf.ReasonPeerUnknownCA},
	{counters.PeerExpired, logbuf.ReasonPeerExpired},
	{counters.PeerNotAllowed, logbuf.ReasonPeerNotAllowed},
	{counters.OwnUnknownCA, logbuf.ReasonOwnUnknownCA},
	{counters.OwnExpired, logbuf.ReasonOwnExpired},
	{counters.OwnNotAllowed, logbuf.ReasonOwnNotAllowed},
	{counters.HandshakeFailures, logbuf.ReasonHandshakeFailed},
	{counters.PeerPlain, logbuf.ReasonPeerPlain},
}

// expiryNotice is how long before its end a certificate is worth a warning.
const expiryNotice = 7 * 24 * time.Hour

// checkSecurity reports on a driver that has TLS credentials. Its counts cover the driver's whole life.
func checkSecurity(list []Counter) []Finding {
	values := map[string]int64{}
	for i := range list {
		if c := &list[i]; c.TypeID == counters.TypeSecurity {
			values[c.Name] = c.Value
		}
	}
	if len(values) == 0 {
		return nil
	}
	findings := []Finding{{OK, "tls", fmt.Sprintf("UDP is encrypted; sessions open: %d", values[counters.SecureSessions.Name()]), ""}}
	if expiry := time.Unix(values[counters.CertificateExpiry.Name()], 0); time.Until(expiry) < expiryNotice {
		f := Finding{Warning, "tls", "this driver's certificate expires at " + expiry.Format(time.RFC3339), "replace its files; the driver needs no restart"}
		if time.Now().After(expiry) {
			f.Severity, f.Detail = Problem, "this driver's certificate expired at "+expiry.Format(time.RFC3339)
		}
		findings = append(findings, f)
	}
	warn := func(id counters.SecurityID, detail, remedy string) {
		if n := values[id.Name()]; n > 0 {
			findings = append(findings, Finding{Warning, "tls", fmt.Sprintf("%s (%d since the start)", detail, n), remedy})
		}
	}
	for _, r := range refusals {
		warn(r.counter, "no session: "+r.reason.String(), r.reason.Remedy())
	}
	warn(counters.CredentialErrors, "new credentials could not be loaded", "run aeron errors, which names the file")
	warn(counters.DroppedForged, "datagrams were dropped as altered or forged", "find out who else sends to the driver's ports")
	warn(counters.HandshakesShed, "handshakes were turned away for lack of room", "if that goes on, block the flood with a firewall")
	return findings
}
