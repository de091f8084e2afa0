package driver_test

import (
	"slices"
	"testing"

	"github.com/aeron/aeron/aerontest"
)

func TestPublicationReportsTheAddressThatItsSubscriberSees(t *testing.T) {
	client, ctx := aerontest.Start(t).Client(), patient(t)
	sub := must(client.AddSubscription(ctx, "aeron:udp?endpoint=127.0.0.1:0", 1))
	pub := must(client.AddPublication(ctx, "aeron:udp?term-length=64k|endpoint="+sub.LocalAddresses()[0], 1))
	relay(t, pub, "hello", sub)
	if got, seen := pub.LocalAddresses(), slices.Collect(sub.Images())[0].SourceIdentity(); !slices.Equal(got, []string{seen}) {
		t.Errorf("the publication reports %v, and its subscriber sees %s", got, seen)
	}
}
