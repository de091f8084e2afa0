package counters

import "strings"

const peerPrefix = "tls-peer: "

// PeerSpec describes the counter that names the peers of a secure publication or image. Its value
// is their number.
func PeerSpec(registrationID, ownerID int64, names ...string) Spec {
	return Spec{TypeID: TypePeer, Label: PeerLabel(names), Value: int64(len(names)), RegistrationID: registrationID, OwnerID: ownerID}
}

// PeerLabel returns the label of such a counter. A long list ends in "..." where the label is full.
func PeerLabel(names []string) string {
	label := peerPrefix + strings.Join(names, ", ")
	if len(label) > MaxLabelLength {
		label = label[:MaxLabelLength-3] + "..."
	}
	return label
}

// DecodePeer returns the names in such a label, separated by commas.
func DecodePeer(label string) string { return strings.TrimPrefix(label, peerPrefix) }
