package idle_test

import (
	"fmt"

	"github.com/aeron/aeron/idle"
)

func ExampleBackoff() {
	inbox := make(chan string, 1)
	go func() { inbox <- "hello" }()

	// Like Subscription.Poll, this never waits, and returns the amount of work done.
	poll := func() int {
		select {
		case msg := <-inbox:
			fmt.Println(msg)
			return 1
		default:
			return 0
		}
	}

	strategy := idle.NewBackoff()
	for received := 0; received == 0; {
		received = poll()
		strategy.Idle(received)
	}
	// Output: hello
}
