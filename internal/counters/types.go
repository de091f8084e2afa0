package counters

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

// The types of the driver's own counters.
const (
	TypeSystem             int32 = 0
	TypePublisherLimit     int32 = 1
	TypeSenderPosition     int32 = 2
	TypeReceiverHWM        int32 = 3
	TypeSubscriberPosition int32 = 4
	TypeReceiverPosition   int32 = 5
	TypeSendChannel        int32 = 6
	TypeReceiveChannel     int32 = 7
	TypeSenderLimit        int32 = 9
	TypePerImage           int32 = 10
	TypeClientHeartbeat    int32 = 11
	TypePublisherPosition  int32 = 12
	TypeSenderBackPressure int32 = 13
	TypeLocalAddress       int32 = 14
	TypeResolverNeighbors  int32 = 15
	TypeResolverCache      int32 = 16
	TypeFlowReceivers      int32 = 17
	TypeDestinations       int32 = 18
	TypeSenderNAKs         int32 = 19
	TypeReceiverNAKs       int32 = 20
	TypeBootstrapNeighbor  int32 = 21

	// These are ours. They lie in the range that upstream keeps for drivers, far above those in use.
	TypeSecurity  int32 = 90
	TypePeer      int32 = 91
	TypeUnmatched int32 = 92 // a subscription without an image
	TypeUnwanted  int32 = 93 // a remote session without a subscription
)

// The values of a channel's or a local address's counter.
const (
	StatusErrored      = -1
	StatusInitializing = 0
	StatusActive       = 1
	StatusClosing      = 2
)

// Layout says how the key of a type is read.
type Layout int

// The key layouts.
const (
	LayoutOpaque Layout = iota
	LayoutStream
	LayoutChannel
	LayoutAddress
	LayoutClient
)

var types = map[int32]struct {
	name   string
	layout Layout
}{
	TypeSystem:             {"system", LayoutOpaque},
	TypePublisherLimit:     {"pub-lmt", LayoutStream},
	TypeSenderPosition:     {"snd-pos", LayoutStream},
	TypeReceiverHWM:        {"rcv-hwm", LayoutStream},
	TypeSubscriberPosition: {"sub-pos", LayoutStream},
	TypeReceiverPosition:   {"rcv-pos", LayoutStream},
	TypeSendChannel:        {"snd-channel", LayoutChannel},
	TypeReceiveChannel:     {"rcv-channel", LayoutChannel},
	TypeSenderLimit:        {"snd-lmt", LayoutStream},
	TypePerImage:           {"rcv-cc", LayoutStream},
	TypeClientHeartbeat:    {"client-heartbeat", LayoutClient},
	TypePublisherPosition:  {"pub-pos", LayoutStream},
	TypeSenderBackPressure: {"snd-bpe", LayoutStream},
	TypeLocalAddress:       {"local-sockaddr", LayoutAddress},
	TypeResolverNeighbors:  {"resolver-neighbors", LayoutOpaque},
	TypeResolverCache:      {"resolver-cache", LayoutOpaque},
	TypeFlowReceivers:      {"fc-receivers", LayoutStream},
	TypeDestinations:       {"mdc-num-dest", LayoutChannel},
	TypeSenderNAKs:         {"snd-naks-received", LayoutStream},
	TypeReceiverNAKs:       {"rcv-naks-sent", LayoutStream},
	TypeBootstrapNeighbor:  {"bootstrap-neighbor", LayoutOpaque},
	TypeSecurity:           {"tls", LayoutOpaque},
	TypePeer:               {"tls-peer", LayoutOpaque},
	TypeUnmatched:          {"sub-unmatched", LayoutStream},
	TypeUnwanted:           {"rcv-unwanted", LayoutStream},
}

// TypeName returns the short name of one of the driver's types, or "" for any other.
func TypeName(typeID int32) string { return types[typeID].name }

// LayoutOf returns the key layout of a type.
func LayoutOf(typeID int32) Layout { return types[typeID].layout }

var le = binary.LittleEndian

// appendText ends a key with a length and as much of text as fits.
func appendText(key []byte, text string) []byte {
	text = text[:min(len(text), MaxKeyLength-len(key)-4)]
	return append(le.AppendUint32(key, uint32(len(text))), text...)
}

func keyText(key []byte, at int) (string, bool) {
	if len(key) < at+4 {
		return "", false
	}
	n, rest := le.Uint32(key[at:]), key[at+4:]
	if uint64(n) > uint64(len(rest)) {
		return "", false
	}
	return string(rest[:n]), true
}

// Stream identifies the publication, image or subscription that a position counter describes.
type Stream struct {
	RegistrationID int64
	SessionID      int32
	StreamID       int32
	Channel        string
}

// Spec describes a counter of s, under the type's usual name.
func (s Stream) Spec(typeID int32, ownerID int64) Spec {
	return s.NamedSpec(typeID, TypeName(typeID), ownerID)
}

// NamedSpec describes a counter of s whose label starts with name.
func (s Stream) NamedSpec(typeID int32, name string, ownerID int64) Spec {
	key := le.AppendUint64(make([]byte, 0, MaxKeyLength), uint64(s.RegistrationID))
	key = le.AppendUint32(le.AppendUint32(key, uint32(s.SessionID)), uint32(s.StreamID))
	return Spec{
		TypeID: typeID, Key: appendText(key, s.Channel), Label: name + ": " + s.ids() + s.Channel,
		RegistrationID: s.RegistrationID, OwnerID: ownerID,
	}
}

func (s Stream) ids() string {
	return fmt.Sprintf("%d %d %d ", s.RegistrationID, s.SessionID, s.StreamID)
}

// PublisherPosition describes the counter that samples a publication's tail.
func (s Stream) PublisherPosition(ownerID int64, exclusive bool) Spec {
	if exclusive {
		return s.NamedSpec(TypePublisherPosition, "pub-pos (exclusive)", ownerID)
	}
	return s.NamedSpec(TypePublisherPosition, "pub-pos (concurrent)", ownerID)
}

// SubscriberPosition describes the position of subscription s in an image, starting where it joins.
func (s Stream) SubscriberPosition(ownerID, imageID, joinPosition int64) Spec {
	spec := s.Spec(TypeSubscriberPosition, ownerID)
	spec.Label = withSuffix(spec.Label, " @"+strconv.FormatInt(joinPosition, 10))
	spec.ReferenceID, spec.Value = imageID, joinPosition
	return spec
}

// DecodeStream reads a LayoutStream key. The key has room for only the start of a long channel; more is taken from label.
func DecodeStream(key []byte, label string) (Stream, bool) {
	const channelAt = 16
	channel, ok := keyText(key, channelAt)
	if !ok {
		return Stream{}, false
	}
	s := Stream{int64(le.Uint64(key)), int32(le.Uint32(key[8:])), int32(le.Uint32(key[12:])), channel}
	if len(channel) == MaxKeyLength-channelAt-4 {
		if _, rest, found := strings.Cut(label, s.ids()+channel); found {
			rest, _, _ = strings.Cut(rest, " @")
			s.Channel += rest
		}
	}
	return s, true
}

// ChannelSpec describes a LayoutChannel counter. The bound address is appended to the label once it is known.
func ChannelSpec(typeID int32, registrationID int64, channel string) Spec {
	return Spec{
		TypeID: typeID, Key: appendText(nil, channel), Label: TypeName(typeID) + ": " + channel,
		RegistrationID: registrationID,
	}
}

// DecodeChannel reads a LayoutChannel key.
func DecodeChannel(key []byte) (string, bool) { return keyText(key, 0) }

// AddressSpec describes the counter that names an address bound for the channel whose status counter is statusID.
func AddressSpec(sender bool, registrationID int64, statusID int32, address string) Spec {
	side := "rcv"
	if sender {
		side = "snd"
	}
	return Spec{
		TypeID: TypeLocalAddress, Key: appendText(le.AppendUint32(nil, uint32(statusID)), address),
		Label: fmt.Sprintf("%s-local-sockaddr: %d %s", side, statusID, address), RegistrationID: registrationID,
	}
}

// DecodeAddress reads a LayoutAddress key.
func DecodeAddress(key []byte) (statusID int32, address string, ok bool) {
	if address, ok = keyText(key, 4); !ok {
		return 0, "", false
	}
	return int32(le.Uint32(key)), address, true
}

// LocalAddresses scans for the addresses that are bound for the channel whose status counter is statusID.
func (r *Reader) LocalAddresses(statusID int32) []string {
	if r.State(statusID) != Allocated || r.counter(statusID).Get() != StatusActive {
		return nil
	}
	var addresses []string
	for id, typeID := range r.All() {
		if typeID != TypeLocalAddress || r.counter(id).Get() != StatusActive {
			continue
		}
		if owner, address, ok := DecodeAddress(r.Key(id)); ok && owner == statusID && address != "" {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// HeartbeatSpec describes the counter in which a client shows that it is alive.
func HeartbeatSpec(clientID, nowMs int64) Spec {
	return Spec{
		TypeID: TypeClientHeartbeat, Key: le.AppendUint64(nil, uint64(clientID)),
		Label:          "client-heartbeat: id=" + strconv.FormatInt(clientID, 10),
		RegistrationID: clientID, OwnerID: clientID, Value: nowMs,
	}
}

// DecodeClient reads a LayoutClient key.
func DecodeClient(key []byte) (clientID int64, ok bool) {
	if len(key) < 8 {
		return 0, false
	}
	return int64(le.Uint64(key)), true
}

// ClientInfo is what a client says of itself at the end of its heartbeat's label.
type ClientInfo struct {
	Name, Version, Commit string
	PID                   int // 0 from upstream's clients
}

// LabelSuffix returns the text that the client appends to the label.
func (c ClientInfo) LabelSuffix() string {
	return fmt.Sprintf(" name=%s version=%s commit=%s pid=%d", c.Name, c.Version, c.Commit, c.PID)
}

// ParseClientInfo reads a heartbeat's label. It works from the end, because a name may hold anything.
func ParseClientInfo(label string) ClientInfo {
	var c ClientInfo
	_, rest, _ := strings.Cut(label, " name=")
	at := strings.LastIndex(rest, " version=")
	if at < 0 {
		return ClientInfo{Name: rest}
	}
	c.Name, rest = rest[:at], rest[at+len(" version="):]
	rest, pid, _ := strings.Cut(rest, " pid=")
	c.Version, c.Commit, _ = strings.Cut(rest, " commit=")
	c.PID, _ = strconv.Atoi(pid)
	return c
}
