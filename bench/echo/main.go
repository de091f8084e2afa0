// Echo is our side of the benchmark's cluster/ cells: a node whose service sends every message back, or a client of such nodes.
// Echo.java is upstream's side, and takes the same commands.
//
//	echo PROPERTIES node JAR DIR SYNC ID MEMBER...   run a node
//	echo PROPERTIES client ENDPOINTS SIZES           run a client with a driver of its own, and obey each line of input
//
// The properties, with spaces between them, go to the driver and to the consensus module.
//
// A client sends messages of the given sizes in turn, and checks the sequence number of each reply and reads all its bytes.
//
//	flood WINDOW NANOSECONDS   keep up to WINDOW messages under way; print how many came back, and the time that took
//	ping NANOSECONDS           send one message at a time; print the time of each round trip
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/server"
	"github.com/aeron/aeron/cluster/node"
	"github.com/aeron/aeron/cluster/service"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/settings"
)

// stopped is longer than the benchmark ever stops a side for.
const stopped = 2 * time.Minute

func main() {
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), driver.SpareProcs)) // as aeron driver does
	err := errors.New("usage: see go doc")
	switch args := os.Args[1:]; {
	case len(args) > 6 && args[1] == "node":
		cfg := node.Config{Jar: args[2], Dir: args[3], ID: number(args[5]), Members: args[6:]}
		cfg.Driver, cfg.Properties = configure(args[0])
		err = runNode(cfg, server.SyncLevel(args[4]))
	case len(args) == 4 && args[1] == "client":
		cfg, _ := configure(args[0])
		err = runClient(cfg, args[2], strings.Split(args[3], ","))
	}
	log.Fatal(err)
}

func configure(list string) (driver.Config, map[string]string) {
	properties := map[string]string{}
	for p := range strings.FieldsSeq(list) {
		name, value, _ := strings.Cut(p, "=")
		properties[name] = value
	}
	var cfg settings.Config
	for _, s := range settings.All() {
		if err := s.Set(&cfg, properties[s.Name]); err != nil {
			log.Fatal(err)
		}
	}
	delete(properties, "aeron.dir")
	return settings.Convert[driver.Config](cfg), properties
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		log.Fatal(err)
	}
	return n
}

type echo struct{}

func (echo) OnMessage(_ *service.Cluster, s *service.Session, msg []byte) error {
	s.Reply(msg)
	return nil
}

func (echo) WriteSnapshot(io.Writer) error { return nil }
func (echo) ReadSnapshot(io.Reader) error  { return nil }

func runNode(cfg node.Config, sync server.SyncLevel) error {
	cfg.Java = []string{"java", "-XX:+UseParallelGC", "-XX:-UsePerfData", "-Dagrona.disable.bounds.checks=true"}
	cfg.Archive = server.Config{Sync: sync, ConnectTimeout: stopped, DriverTimeout: stopped}
	cfg.Service = service.Config{Driver: aeron.Config{DriverTimeout: stopped}, ReplyTimeout: stopped}
	return node.Run(context.Background(), cfg, echo{})
}
