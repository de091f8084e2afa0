package driver_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/idle"
)

// This driver polls the network instead of sleeping, and lets the slowest member
// of a multicast group fall behind instead of holding the others back.
func ExampleConfig() {
	d, err := driver.LaunchEmbedded(context.Background(), driver.Config{
		TermLength:           1 << 20,
		SharedNetworkIdle:    driver.Idle{Strategy: idle.NewBackoff()},
		MulticastFlowControl: driver.MaxFlowControl,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Close())
	// Output: <nil>
}
