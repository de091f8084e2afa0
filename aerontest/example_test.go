package aerontest_test

import (
	"errors"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
)

func Example() {
	// In your own package, name this function TestDriverDeath, and go test runs it.
	_ = driverDeath
}

func driverDeath(t *testing.T) {
	aerontest.CheckLeaks(t)
	d := aerontest.Start(t)
	sub, err := d.Client().AddSubscription(t.Context(), "aeron:ipc", 1001)
	if err != nil {
		t.Fatal(err)
	}

	d.Kill()
	var msg aeron.Message
	if err := sub.Receive(t.Context(), &msg); !errors.Is(err, aeron.ErrDriverLost) {
		t.Errorf("Receive returned %v", err)
	}
}
