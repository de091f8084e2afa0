package logbuf

import (
	"errors"
	"fmt"
	"syscall"
)

// TroubleKind is a way in which the network keeps a UDP stream from moving. The values are stored in the log.
type TroubleKind uint8

// The kinds of trouble. The first two are seen at either end, the next three by the sender, and the
// last two by the receiver.
const (
	NoTrouble         TroubleKind = iota
	TroubleSendFailed             // the detail is the system's error number, or 0
	TroubleTooLarge               // the detail is the stream's MTU
	TroubleDataDropped
	TroubleNoReplies
	TroubleUnwanted
	TroubleSenderSilent
	TroubleRepliesDropped
)

var troubles = [...]struct{ text, remedy string }{
	NoTrouble:         {},
	TroubleSendFailed: {"the system refuses to send", "check this host's routes, interfaces and outgoing firewall rules"},
	TroubleTooLarge: {
		"small packets get from the sender to the receiver, but data does not: the path drops datagrams as long as the stream's MTU",
		"lower mtu in the publication's channel to fit the path (mtu=1216 fits any IPv6 path), or fix the link or firewall that drops them",
	},
	TroubleDataDropped: {
		"packets from this host do not reach the receiver, though its replies arrived",
		"check the firewalls and routes from this host to the receiver",
	},
	TroubleNoReplies: {
		"the receivers fell silent: their replies do not reach this host, or their driver has stopped",
		"run aeron doctor on the receiver's host, and check the firewalls and routes from there to this host",
	},
	TroubleUnwanted: {
		"the receiver's driver answers, but has no subscriber to this stream id and session",
		"subscribe to this stream id there; aeron streams on that host lists its subscriptions",
	},
	TroubleSenderSilent: {
		"packets from the sender do not reach this host, or its driver has stopped",
		"run aeron doctor on the sender's host, and check the firewalls and routes from there to this host",
	},
	TroubleRepliesDropped: {
		"replies from this host do not reach the sender, though its packets arrive",
		"check the firewalls and routes from this host to the sender's address and port",
	},
}

// Trouble is what our driver knows to be wrong with a UDP stream's path just now. Unlike a [Reason], it
// can hold for a stream that is still connected. The zero value means that nothing is.
type Trouble struct {
	Kind   TroubleKind
	Detail uint16
}

// SendFailure returns the trouble of a send that failed with err.
func SendFailure(err error) Trouble {
	var errno syscall.Errno
	errors.As(err, &errno)
	return Trouble{TroubleSendFailed, uint16(errno)}
}

// Errno returns the system's error behind the trouble, or 0.
func (t Trouble) Errno() syscall.Errno {
	if t.Kind != TroubleSendFailed {
		return 0
	}
	return syscall.Errno(t.Detail)
}

// String describes the trouble.
func (t Trouble) String() string {
	switch text := troubles[t.Kind].text; {
	case t.Errno() != 0:
		return text + ": " + t.Errno().Error()
	case t.Kind == TroubleTooLarge:
		return fmt.Sprintf("%s of %d bytes", text, t.Detail)
	default:
		return text
	}
}

// Remedy says what an operator can do about it.
func (t Trouble) Remedy() string { return troubles[t.Kind].remedy }

// Explains reports whether t says more than r about why a publication is stuck.
func (t Trouble) Explains(r Reason) bool {
	return t.Kind != NoTrouble && (r == ReasonNone || r == ReasonSetupUnanswered || r == ReasonReceiverLost)
}

// Trouble returns what the driver has last recorded.
func (l *Log) Trouble() Trouble {
	if !l.extended {
		return Trouble{}
	}
	word := l.load32(offTrouble)
	if int(uint8(word)) >= len(troubles) {
		return Trouble{}
	}
	return Trouble{TroubleKind(word), uint16(word >> 16)}
}

// SetTrouble records t. It writes only a change, because clients read the same cache line.
func (l *Log) SetTrouble(t Trouble) {
	if word := int32(t.Kind) | int32(t.Detail)<<16; word != l.load32(offTrouble) {
		l.store32(offTrouble, word)
	}
}
