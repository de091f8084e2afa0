package node_test

import (
	"context"
	"io"
	"log"

	"github.com/aeron/aeron/cluster/node"
	"github.com/aeron/aeron/cluster/service"
)

type echo struct{}

func (echo) OnMessage(_ *service.Cluster, s *service.Session, msg []byte) error {
	s.Reply(msg)
	return nil
}

func (echo) WriteSnapshot(io.Writer) error { return nil }
func (echo) ReadSnapshot(io.Reader) error  { return nil }

// This is the whole of the node on alpha. The others differ only in their ID.
func Example() {
	cfg := node.Config{Members: node.Members{"alpha:9000", "beta:9000", "gamma:9000"}, ID: 0, Dir: "/var/lib/echo", Jar: "aeron-all.jar"}
	if err := node.Run(context.Background(), cfg, echo{}); err != nil {
		log.Fatal(err)
	}
}
