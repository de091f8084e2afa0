package uri

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/aeron/aeron/internal/units"
)

// Parameter describes one key of a URI.
type Parameter struct {
	Key     string
	For     string // the side that uses it: "pub", "sub" or "both"
	IPC     bool   // whether it applies to aeron:ipc, which otherwise ignores it
	Default string // a value, or the driver setting that gives it
	value   value
	Help    string
}

// Takes describes the values that the parameter accepts.
func (p Parameter) Takes() string { return p.value.String() }

// Clean returns the form of text that every driver reads. The error names the
// key and what it takes.
func (p Parameter) Clean(text string) (string, error) {
	if text = strings.TrimSpace(text); text != "" {
		if clean, ok := p.value.clean(text); ok {
			return clean, nil
		}
	}
	return "", fmt.Errorf("%s is %q, but takes %s", p.Key, text, p.Takes())
}

func lookup(key string) (Parameter, bool) {
	i := slices.IndexFunc(Parameters, func(p Parameter) bool { return p.Key == key })
	if i < 0 {
		return Parameter{}, false
	}
	return Parameters[i], true
}

// Value returns the clean form of the first value of key, or "" if there is
// none or if it is a UDP key on IPC. The value of an unknown key is returned as
// it stands.
func (u URI) Value(key string) (string, error) {
	text := u.Get(key)
	switch p, known := lookup(key); {
	case !known || text == "":
		return text, nil
	case u.Media == IPC && !p.IPC:
		return "", nil
	default:
		return p.Clean(text)
	}
}

// Number returns the value of a key that takes an integer, a size, or a
// duration, which it gives in nanoseconds. It reports false if the key is
// absent or its value is not a valid number.
func (u URI) Number(key string) (int64, bool) {
	p, _ := lookup(key)
	r := units.Int32 // for session-id, whose value is not a plain number
	if n, ok := p.value.(number); ok {
		r = n.Range
	}
	n, err := r.Parse(u.Get(key))
	return n, err == nil
}

const (
	pub, sub, both = "pub", "sub", "both"
	ipcToo, udp    = true, false
)

var (
	address   = compound[Address](ParseAddress)
	boolean   = words{"true", "false"}
	int32s    = number{Range: units.Int32}
	length    = number{Range: units.Length}
	duration  = number{Range: units.Time}
	timestamp = number{units.Count, "reserved"}
)

// Parameters lists every key. The caller must not change it.
var Parameters = []Parameter{
	{"endpoint", both, udp, "", address, "Where data goes: the subscriber's address, or a multicast group whose last byte is odd. A subscription may use port 0, or no host for every interface"},
	{"interface", both, udp, "any", compound[Interface](ParseInterface), "The local interface to send from, or to join a group on"},
	{"control", both, udp, "", address, "The publisher's own address, for multi-destination cast and responses. A publication may use port 0"},
	{"control-mode", both, ipcToo, "", words{"manual", "dynamic", "response"}, "manual: destinations are added by calls. dynamic: subscribers find the publisher by its control address. response: the channel carries replies, and is the only mode that IPC does not ignore"},
	{"ttl", both, udp, "aeron.socket.multicast.ttl", number{Range: units.TTL}, "Hop limit of multicast; 0 keeps it on the host"},
	{"term-length", pub, ipcToo, "aeron.term.buffer.length", number{Range: units.TermLength}, "Length of each of the log's three terms. The longest message is an eighth of it, up to 16m"},
	{"mtu", pub, ipcToo, "aeron.mtu.length", number{Range: units.MTU}, "Longest frame, with its 32-byte header. Longer messages are cut into fragments"},
	{"pub-wnd", pub, ipcToo, "half a term", length, "How far the publisher may run ahead: from the MTU to half a term"},
	{"sparse", both, ipcToo, "aeron.term.buffer.sparse.file", boolean, "Reserve the log's space as it is needed, not all at once"},
	{"session-id", both, ipcToo, "", session{}, "A publication's session id, or the only session that a subscription hears. tag:N copies the session id, MTU and term length of the publication with entity tag N"},
	{"stream-id", pub, ipcToo, "", int32s, "If given, it must be the stream id of the call"},
	{"init-term-id", pub, ipcToo, "random", int32s, "With term-id and term-offset, all three or none, the position to start at"},
	{"term-id", pub, ipcToo, "", int32s, "The term to start in"},
	{"term-offset", pub, ipcToo, "", number{Range: units.Range{Max: units.MaxTermLength, Multiple: 32}}, "The offset to start at, up to the term length"},
	{"linger", pub, ipcToo, "aeron.publication.linger.timeout", duration, "How long a closed publication still repairs loss"},
	{"eos", pub, ipcToo, "true", boolean, "Tell subscribers when the stream ends"},
	{"ssc", pub, udp, "aeron.spies.simulate.connection", boolean, "Count spies as a connection"},
	{"fc", pub, udp, "aeron.multicast.FlowControl.supplier", compound[FlowControl](ParseFlowControl), "Flow control of a group: follow the fastest receiver, the slowest, or the slowest with a tag. g gives the tag and the least group size, either of which may be left out; t, how long a silent receiver counts; rrwm, the cap on one repair"},
	{"max-resend", pub, udp, "aeron.max.resend", number{Range: units.MaxResend}, "Ranges that a group publication repairs at once"},
	{"tags", both, ipcToo, "", compound[Tags](ParseTags), "Local names for the endpoint and the publication, by which other channels refer to them"},
	{"alias", both, ipcToo, "", text{}, "A name to show in tools"},
	{"reliable", sub, udp, "aeron.reliable.stream", boolean, "If false, lost data is skipped instead of asked for again"},
	{"tether", sub, ipcToo, "aeron.tether.subscriptions", boolean, "If false, a subscriber that lags is dropped and later rejoins, instead of holding the publisher back"},
	{"rejoin", sub, ipcToo, "aeron.rejoin.stream", boolean, "Join a stream again after losing it"},
	{"untethered-window-limit-timeout", both, ipcToo, "aeron.untethered.window.limit.timeout", duration, "How long an untethered subscriber may lag"},
	{"untethered-linger-timeout", both, ipcToo, "aeron.untethered.linger.timeout", duration, "How long it then still holds the stream back"},
	{"untethered-resting-timeout", both, ipcToo, "aeron.untethered.resting.timeout", duration, "How long it then waits to rejoin"},
	{"group", sub, udp, "aeron.receiver.group.consideration", words{"true", "false", "infer"}, "Whether to delay NAKs as one of a group of receivers"},
	{"gtag", sub, udp, "aeron.receiver.group.tag", number{Range: units.Int64}, "This receiver's tag, for fc=tagged"},
	{"cc", sub, udp, "aeron.CongestionControl.supplier", words{"static", "cubic"}, "Congestion control"},
	{"rcv-wnd", sub, udp, "aeron.rcv.initial.window.length", length, "Bytes that the sender may have in flight: at most so-rcvbuf, and capped at half a term"},
	{"nak-delay", sub, udp, "aeron.nak.unicast.delay", duration, "Wait before the first NAK of a gap, on unicast"},
	{"so-rcvbuf", both, udp, "aeron.socket.so_rcvbuf", length, "The socket's receive buffer"},
	{"so-sndbuf", both, udp, "aeron.socket.so_sndbuf", length, "The socket's send buffer; at least the MTU"},
	{"channel-snd-ts-offset", pub, udp, "", timestamp, "Write the time of sending, in nanoseconds, at this offset of the message or in its reserved value"},
	{"channel-rcv-ts-offset", sub, udp, "", timestamp, "Write the time at which the driver received the message, in the same way"},
	{"media-rcv-ts-offset", sub, udp, "", timestamp, "Write the time at which the kernel received the message, in the same way"},
	{"response-correlation-id", pub, ipcToo, "", number{units.Range{Min: -1, Max: math.MaxInt64}, "prototype"}, "On a request publication, the registration id of the response subscription. On a response publication, the correlation id of the request's image; prototype only holds the socket open"},
	{"response-endpoint", both, udp, "", address, "A hint for applications; drivers ignore it"},
	{"ats", both, udp, "whether the driver has TLS credentials", boolean, "Encrypt the channel; true needs credentials, and both ends must agree"},
}
