package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster"
)

// This sends a request that is safe to repeat, and sends it again if an election may have lost it.
func Example() {
	err := aeron.Run(context.Background(), aeron.Config{}, func(ctx context.Context, client *aeron.Client) error {
		session, err := cluster.Connect(ctx, client, cluster.Config{IngressEndpoints: "0=localhost:9002,1=localhost:9102,2=localhost:9202"})
		if err != nil {
			return err
		}
		defer session.Close()
		for {
			if err := session.Send(ctx, []byte("get color")); err != nil {
				return err
			}
			reply, err := session.Receive(ctx, nil)
			if _, again := errors.AsType[*cluster.LeaderChange](err); !again {
				fmt.Printf("%s\n", reply)
				return err
			}
		}
	})
	if err != nil {
		log.Fatal(err)
	}
}
