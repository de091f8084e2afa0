package service_test

import (
	"context"
	"encoding/binary"
	"io"
	"log"

	"github.com/aeron/aeron/cluster/service"
)

// tally counts the bytes that clients have sent, and answers each message with the total.
type tally struct{ total uint64 }

func (t *tally) OnMessage(_ *service.Cluster, s *service.Session, msg []byte) error {
	t.total += uint64(len(msg))
	s.Reply(binary.LittleEndian.AppendUint64(nil, t.total))
	return nil
}

func (t *tally) WriteSnapshot(w io.Writer) error {
	return binary.Write(w, binary.LittleEndian, t.total)
}

func (t *tally) ReadSnapshot(r io.Reader) error {
	return binary.Read(r, binary.LittleEndian, &t.total)
}

// Run the same program on every node, beside the node's driver, archive and consensus module.
func Example() {
	if err := service.Run(context.Background(), &tally{}, service.Config{Dir: "/var/lib/tally/cluster"}); err != nil {
		log.Fatal(err)
	}
}
