package logbuf

// Reason is our driver's account of why a publication is stuck, or why a
// stream was withdrawn from its subscribers. The values are stored in the log.
type Reason int32

// The reasons.
const (
	ReasonNone Reason = iota
	ReasonNoSubscriber
	ReasonUnresolved
	ReasonSetupUnanswered
	ReasonGroupTooSmall
	ReasonRejected
	ReasonReceiverLost
	ReasonNoDestination
	ReasonNoSpace
	ReasonPublisherDied
	ReasonTimedOut
	ReasonPeerUnknownCA
	ReasonPeerExpired
	ReasonPeerNotAllowed
	ReasonOwnUnknownCA
	ReasonOwnExpired
	ReasonOwnNotAllowed
	ReasonHandshakeFailed
	ReasonPeerPlain
	ReasonPeerSecure
)

var reasons = [...]struct{ text, remedy string }{
	ReasonNone:            {"no reason recorded", ""},
	ReasonNoSubscriber:    {"no subscriber", "subscribe to the same channel and stream id"},
	ReasonUnresolved:      {"the endpoint's name does not resolve", "check the host name and DNS"},
	ReasonSetupUnanswered: {"no receiver answers the setup", "check that the endpoint has a subscriber to this stream id, and that no firewall drops UDP either way"},
	ReasonGroupTooSmall:   {"the group has fewer receivers than its minimum size", "start the other receivers, or lower the size in fc"},
	ReasonRejected:        {"a subscriber rejected the stream", "see its reason in the driver's error log"},
	ReasonReceiverLost:    {"the receivers left or fell silent", "check the subscriber, its driver and the network"},
	ReasonNoDestination:   {"the publication has no destination", "add one, or subscribe with this control address"},
	ReasonNoSpace:         {"there is no space for the rest of the sparse log", "free space in the driver's directory, or use a smaller term-length"},
	ReasonPublisherDied:   {"the publisher died or timed out", "restart it"},
	ReasonTimedOut:        {"the sender fell silent", "check its driver and the network"},

	ReasonPeerUnknownCA:   {"the peer's certificate is from an unknown CA", "give the peer a certificate from this driver's CA, or add its CA to this driver's CA file"},
	ReasonPeerExpired:     {"the peer's certificate has expired or is not yet valid", "replace it, and check the clocks of both hosts"},
	ReasonPeerNotAllowed:  {"the peer's name is not allowed", "add it to this driver's list of allowed peers"},
	ReasonOwnUnknownCA:    {"the peer says that this driver's certificate is from an unknown CA", "add this driver's CA to the peer's CA file"},
	ReasonOwnExpired:      {"the peer says that this driver's certificate has expired or is not yet valid", "replace it, and check the clocks of both hosts"},
	ReasonOwnNotAllowed:   {"the peer says that this driver's name is not allowed", "add it to the peer's list of allowed peers"},
	ReasonHandshakeFailed: {"the TLS handshake failed", "see the error logs of both drivers; certificates must be valid for both client and server use"},
	ReasonPeerPlain:       {"the peer speaks plain text", "give its driver certificates, or put ats=false in the channel at both ends"},
	ReasonPeerSecure:      {"the peer requires encryption, and this channel speaks plain text", "give this driver certificates, or put ats=false in the channel at both ends"},
}

// String describes the reason.
func (r Reason) String() string { return reasons[r.known()].text }

// Remedy says what an operator can do about it.
func (r Reason) Remedy() string { return reasons[r.known()].remedy }

func (r Reason) known() Reason {
	if uint(r) >= uint(len(reasons)) {
		return ReasonNone
	}
	return r
}

// Reason returns the last reason that the driver recorded.
func (l *Log) Reason() Reason {
	if !l.extended {
		return ReasonNone
	}
	return Reason(l.load32(offReason)).known()
}

// SetReason records a reason. Do so before the event that it explains.
func (l *Log) SetReason(r Reason) { l.store32(offReason, int32(r)) }

// Aborted reports whether the publisher ended the stream as failed.
func (l *Log) Aborted() bool { return l.extended && l.load32(offAborted) != 0 }

// SetAborted marks an extended log's stream as failed. Do so before the stream ends.
func (l *Log) SetAborted() { l.store32(offAborted, 1) }
