package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"path/filepath"
	"strconv"

	"github.com/aeron/aeron/cluster/node"
)

// nodes runs a cluster in this process. A real one has each node on a host of its own.
type nodes struct {
	jar, dir, driverDir string
	members             node.Members
	stops               [3]func() // nil for a node that has been stopped
	failed              context.CancelCauseFunc
}

func (n *nodes) start(ctx context.Context, id int) {
	cfg := node.Config{Members: n.members, ID: id, Dir: filepath.Join(n.dir, strconv.Itoa(id)), Jar: n.jar}
	cfg.Driver.Dir = filepath.Join(n.driverDir, strconv.Itoa(id))
	cfg.Properties = map[string]string{
		"aeron.cluster.leader.heartbeat.timeout":       "2s",        // a quick failover; the default is 10 s
		"aeron.cluster.startup.canvass.timeout":        "10s",       // how long a new cluster waits for all its members
		"aeron.cluster.authorisation.service.supplier": "ALLOW_ALL", // lets clients ask for snapshots
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	n.stops[id] = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		if err := node.Run(ctx, cfg, newStore()); ctx.Err() == nil {
			n.failed(err)
		} else if !errors.Is(err, context.Canceled) {
			log.Print(err)
		}
	}()
}

func (n *nodes) stop(id int) {
	if n.stops[id] != nil {
		n.stops[id]()
		n.stops[id] = nil
	}
}

// freeAddresses returns loopback addresses whose ports, as many as a node needs, are free.
func freeAddresses(count int) (members node.Members, err error) {
	const first, last = 20000, 30000 // below the ports that the system hands out
	for port, run := first, 0; port < last; port++ {
		var conn net.PacketConn
		if conn, err = net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", port)); err != nil {
			run = 0
			continue
		}
		conn.Close()
		if run++; run%node.Ports == 0 {
			members = append(members, fmt.Sprint("127.0.0.1:", port+1-node.Ports))
		}
		if len(members) == count {
			return members, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("too few UDP ports from %d to %d are free", first, last), err)
}

func (n *nodes) running() (count int) {
	for _, stop := range n.stops {
		if stop != nil {
			count++
		}
	}
	return count
}
