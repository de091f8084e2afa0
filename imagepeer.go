package aeron

import "github.com/aeron/aeron/internal/counters"

// PeerName returns the name in the certificate of the driver that started sending the image. It is
// empty unless the channel is encrypted, and once the driver has freed an image that has ended.
// It searches the driver's counters, so call it once for each image and not for each message.
func (img *Image) PeerName() string {
	for view := range img.subscription.client.Counters(counters.TypePeer) {
		if view.RegistrationID() == img.CorrelationID() {
			label, _ := view.Label() // empty if the counter has just been freed
			return counters.DecodePeer(label)
		}
	}
	return ""
}
