// Kv is a replicated key-value store. It starts a cluster of three nodes on this machine, and gives
// you a prompt at which to use the store and to stop and start nodes. It needs Java and upstream's jar:
//
//	go run ./examples/kv -jar aeron-all-1.49.3.jar
//
// store.go is the service, client.go its client, and nodes.go starts the nodes. All files are removed at the end.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster"
	"github.com/aeron/aeron/driver"
)

const help = `put KEY VALUE, get KEY, delete KEY   use the store
stop N, start N                      stop or start node 0, 1 or 2; the store works while two run
snapshot                             have every node save its state
Ctrl-C or Ctrl-D                     stop the nodes and remove their files`

func main() {
	jar := flag.String("jar", os.Getenv("UPSTREAM_JAR"), "the `path` of upstream's aeron-all jar")
	flag.Parse()
	log.SetFlags(0)
	if *jar == "" {
		log.Fatal("give -jar the path of upstream's jar, which this fetches:\n\tmvn dependency:copy -Dartifact=io.aeron:aeron-all:1.49.3 -DoutputDirectory=.")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *jar, os.Stdin, os.Stdout)
	interrupted := ctx.Err() != nil
	if stop(); err != nil && !interrupted {
		log.Fatal(err)
	}
}

func run(ctx context.Context, jar string, in io.Reader, out io.Writer) error {
	members, err := freeAddresses(3)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "aeron-kv-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	d, err := driver.LaunchEmbedded(ctx, driver.Config{DrainTimeout: time.Millisecond}) // the client's; it outlasts the nodes
	if err != nil {
		return err
	}
	defer d.Close()
	driverClient, err := aeron.Connect(ctx, aeron.Config{Dir: d.Dir()})
	if err != nil {
		return err
	}
	defer driverClient.Close()

	ctx, failed := context.WithCancelCause(ctx)
	n := &nodes{jar: jar, dir: dir, driverDir: d.Dir() + "-nodes", members: members, failed: failed}
	defer os.RemoveAll(n.driverDir)
	for id := range members {
		n.start(ctx, id)
		defer n.stop(id)
		fmt.Fprintf(out, "starting node %d; to see its state: aeron cluster --dir %s\n", id, filepath.Join(n.driverDir, fmt.Sprint(id)))
	}
	defer failed(nil) // stops them all at once

	c := &client{driver: driverClient, out: out, cfg: cluster.Config{
		IngressEndpoints: members.IngressEndpoints(), EgressChannel: "aeron:udp?endpoint=127.0.0.1:0", Timeout: time.Minute}}
	defer c.close()
	if err = c.connect(ctx); err == nil {
		fmt.Fprintln(out, help)
		err = prompt(ctx, in, out, func(command string) (string, error) { return obey(ctx, command, n, c) })
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// prompt answers each line of input, until that or ctx ends.
func prompt(ctx context.Context, in io.Reader, out io.Writer, answer func(command string) (string, error)) error {
	lines, scanner := make(chan string), bufio.NewScanner(in)
	go func() {
		defer close(lines)
		for scanner.Scan() {
			lines <- strings.TrimSpace(scanner.Text())
		}
	}()
	for {
		fmt.Fprint(out, "> ")
		select {
		case <-ctx.Done():
			return ctx.Err()
		case command, ok := <-lines:
			if !ok {
				return scanner.Err()
			} else if command == "" {
				continue
			}
			text, err := answer(command)
			if err != nil {
				text = "error: " + err.Error()
			}
			fmt.Fprintln(out, text)
		}
	}
}

func obey(ctx context.Context, command string, n *nodes, c *client) (string, error) {
	switch verb, number, _ := strings.Cut(command, " "); {
	case verb == "help":
		return help, nil
	case verb == "stop" || verb == "start":
		id := strings.Index("012", number)
		if id < 0 || len(number) != 1 {
			return "", errors.New("the nodes are 0, 1 and 2")
		}
		if verb == "stop" {
			n.stop(id)
		} else if n.stops[id] == nil {
			n.start(ctx, id)
		}
		if n.running() < 2 {
			c.close() // a leader that has just started would end the session without a word
		}
		return "ok", nil
	case n.running() < 2:
		return "", errors.New("the store needs two nodes: start one")
	case verb == "snapshot":
		if err := c.connect(ctx); err != nil {
			return "", err
		}
		return "ok", c.session.Snapshot(ctx)
	}
	return c.call(ctx, command)
}
