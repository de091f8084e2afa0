package driver_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

func ExampleLaunchEmbedded() {
	ctx := context.Background()
	d, err := driver.LaunchEmbedded(ctx, driver.Config{IPCTermLength: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()

	// Other processes of this user can connect to the same directory.
	client, err := aeron.Connect(ctx, aeron.Config{Dir: d.Dir()})
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()
	pub, err := client.AddPublication(ctx, "aeron:ipc", 1001)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("longest message:", pub.MaxMessageLength())
	// Output: longest message: 131072
}
