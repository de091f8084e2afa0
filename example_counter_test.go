package aeron_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

// twoClients returns two clients of a driver of their own. The second has the given configuration.
func twoClients(ctx context.Context, cfg aeron.Config) (first, second *aeron.Client, stop func()) {
	d, err := driver.LaunchEmbedded(ctx, driver.Config{})
	check(err)
	first, err = aeron.Connect(ctx, aeron.Config{Dir: d.Dir()})
	check(err)
	cfg.Dir = d.Dir()
	second, err = aeron.Connect(ctx, cfg)
	check(err)
	return first, second, func() { check(errors.Join(first.Close(), second.Close(), d.Close())) }
}

func ExampleClient_FindCounter() {
	ctx := context.Background()
	cluster, service, stop := twoClients(ctx, aeron.Config{})
	defer stop()

	// A cluster shows its commit position in a counter whose key is the cluster's id.
	const commitPosition, clusterID = 203, 7
	key := binary.LittleEndian.AppendUint32(nil, clusterID)
	counter, err := cluster.AddCounter(ctx, commitPosition, key, "commit position")
	check(err)

	view, found := service.FindCounter(commitPosition, key)
	counter.Set(4096)
	position, err := view.Get()
	fmt.Println(found, position, err)

	check(counter.Close())
	for err == nil { // until the driver has freed it
		_, err = view.Get()
	}
	fmt.Println(err)
	// Output:
	// true 4096 <nil>
	// aeron: the counter has been freed
}

func ExampleClient_Counters() {
	ctx := context.Background()
	archive, client, stop := twoClients(ctx, aeron.Config{})
	defer stop()

	// The key of a recording's position starts with the recording id and the session id.
	const recordingPosition, sessionID = 100, 42
	key := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, 5), sessionID)
	counter, err := archive.AddCounter(ctx, recordingPosition, key, "rec-pos")
	check(err)
	counter.SetReferenceID(99)

	for view := range client.Counters(recordingPosition) {
		if key, err := view.Key(); err == nil && binary.LittleEndian.Uint32(key[8:]) == sessionID {
			reference, err := view.ReferenceID()
			check(err)
			fmt.Println("recording", binary.LittleEndian.Uint64(key[:]), "refers to", reference)
		}
	}
	// Output: recording 5 refers to 99
}

func ExampleClient_CounterByID() {
	type added struct {
		registrationID int64
		id             int32
	}
	ctx, events := context.Background(), make(chan added, 16)
	owner, watcher, stop := twoClients(ctx, aeron.Config{
		OnAvailableCounter: func(registrationID int64, id int32) { events <- added{registrationID, id} },
	})
	defer stop()
	_, err := owner.AddCounter(ctx, 1001, nil, "orders taken")
	check(err)

	for e := range events {
		if view, ok := watcher.CounterByID(e.id); ok && view.RegistrationID() == e.registrationID && view.TypeID() == 1001 {
			fmt.Println(view.Label())
			break
		}
	}
	// Output: orders taken <nil>
}
