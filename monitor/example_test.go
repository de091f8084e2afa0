package monitor_test

import (
	"fmt"
	"log"

	"github.com/aeron/aeron/monitor"
)

func ExampleMonitor_Snapshot() {
	snapshot, err := monitor.New("").Snapshot()
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range snapshot.Streams {
		if s.Publisher != nil && s.Publisher.BackPressured {
			fmt.Printf("stream %d waits for %v, which is %d bytes behind\n", s.StreamID, s.Slowest, s.Lag())
		}
	}
}
