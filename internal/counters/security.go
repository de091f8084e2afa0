package counters

import "github.com/aeron/aeron/internal/clock"

// SecurityID identifies one of the counters of type TypeSecurity, and is its key.
type SecurityID int32

// The counters of a driver that has TLS credentials.
const (
	SecureSessions SecurityID = iota
	CertificateExpiry
	Handshakes
	HandshakesShed
	KeyChanges
	CredentialReloads
	CredentialErrors
	DroppedForged
	DroppedReplayed
	DroppedUnknownKey
	DroppedPlain
	PeerUnknownCA
	PeerExpired
	PeerNotAllowed
	OwnUnknownCA
	OwnExpired
	OwnNotAllowed
	HandshakeFailures
	PeerPlain
	securityCount
)

var securityCounters = [securityCount]struct{ name, label string }{
	SecureSessions:    {"sessions", "sessions open"},
	CertificateExpiry: {"certificate_expiry", "when this driver's certificate expires, in seconds since 1970"},
	Handshakes:        {"handshakes", "handshakes completed"},
	HandshakesShed:    {"handshakes_shed", "handshakes turned away for lack of room"},
	KeyChanges:        {"key_changes", "key changes"},
	CredentialReloads: {"reloads", "credentials reloaded"},
	CredentialErrors:  {"reload_errors", "failures to reload credentials"},
	DroppedForged:     {"dropped_forged", "datagrams dropped as altered or forged"},
	DroppedReplayed:   {"dropped_replayed", "datagrams dropped as replayed"},
	DroppedUnknownKey: {"dropped_unknown_key", "datagrams dropped for an unknown key"},
	DroppedPlain:      {"dropped_plain", "datagrams dropped as plain text"},
	PeerUnknownCA:     {"peer_unknown_ca", "peers refused for an unknown CA"},
	PeerExpired:       {"peer_expired", "peers refused as expired"},
	PeerNotAllowed:    {"peer_not_allowed", "peers refused as not allowed"},
	OwnUnknownCA:      {"own_unknown_ca", "refusals of this driver for an unknown CA"},
	OwnExpired:        {"own_expired", "refusals of this driver as expired"},
	OwnNotAllowed:     {"own_not_allowed", "refusals of this driver as not allowed"},
	HandshakeFailures: {"handshake_failures", "handshakes that failed for another cause"},
	PeerPlain:         {"peer_plain", "contacts with a peer that speaks plain text"},
}

// Name returns the counter's name in metrics.
func (id SecurityID) Name() string { return securityCounters[id].name }

// SecurityIDOf returns the id in the key of a counter of type TypeSecurity, if it is a known one.
func SecurityIDOf(key []byte) (SecurityID, bool) {
	if len(key) < 4 || le.Uint32(key) >= uint32(securityCount) {
		return 0, false
	}
	return SecurityID(le.Uint32(key)), true
}

// Security holds the counters of secure channels, indexed by SecurityID.
type Security [securityCount]Counter

// AllocateSecurity makes the counters of secure channels.
func (a *Allocator) AllocateSecurity(now clock.Now) (_ *Security, err error) {
	var all Security
	for id, c := range securityCounters {
		all[id], err = a.Allocate(now, Spec{
			TypeID: TypeSecurity, Key: le.AppendUint32(nil, uint32(id)), Label: "TLS: " + c.label, OwnerID: NoOwner,
		})
		if err != nil {
			return nil, err
		}
	}
	return &all, nil
}
