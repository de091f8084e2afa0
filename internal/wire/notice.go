package wire

import "time"

// Notice tells a peer why a stream does not move, where the peer cannot see that for itself. It only
// informs operators: no rule of the protocol depends on it.
//
// A notice travels as the answer to a round trip probe, addressed to a receiver id that is reserved
// for it. Upstream's drivers ignore such an answer.
type Notice int64

// The notices.
const (
	NoticeUnheard  Notice = 1 // nothing has arrived from you for a while
	NoticeUnwanted Notice = 2 // nobody here subscribes to this stream
)

const noticeReceiverID = trailerMagic<<32 | trailerMagic

// NoticeAfter is how long a peer must be silent, or a gap go unrepaired, before that is reported.
const NoticeAfter = 2 * time.Second

// Append encodes the notice for a stream.
func (n Notice) Append(b []byte, s Stream) []byte {
	return RTT{Stream: s, Delay: int64(n), ReceiverID: noticeReceiverID}.Append(b)
}

// Notice returns the notice that r carries, if it is one.
func (r RTT) Notice() (Notice, bool) { return Notice(r.Delay), r.ReceiverID == noticeReceiverID }
