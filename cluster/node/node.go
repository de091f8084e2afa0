// Package node runs a whole node of an Aeron Cluster from one Go program: a driver, an archive and
// the program's services in its own process, and upstream's consensus module in a JVM that it starts.
//
// To run those parts as separate programs instead, use package service alone. docs/cluster.md describes both ways.
package node

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/aeron/aeron/archive/server"
	"github.com/aeron/aeron/cluster/service"
	"github.com/aeron/aeron/driver"
)

// Run runs a node until the cluster is shut down (nil), ctx ends (its error), or any part fails.
// It stops all the parts before it returns. To restart the node, call it again with services that have no state yet.
func Run(ctx context.Context, cfg Config, services ...service.Service) error {
	cfg, err := cfg.resolve(len(services))
	if err == nil {
		err = run(ctx, cfg, services)
	}
	if err == nil || ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return err
	}
	return fmt.Errorf("node %d: %w", cfg.ID, err)
}

func run(ctx context.Context, cfg Config, services []service.Service) (err error) {
	d, err := driver.Launch(ctx, cfg.Driver)
	if err != nil {
		return err
	}
	defer d.Close() // what it cannot deliver, the other nodes take from an archive
	cfg.Archive.DriverDir, cfg.Service.Driver.Dir, cfg.Properties["aeron.dir"] = d.Dir(), d.Dir(), d.Dir()

	archive, err := server.Launch(ctx, cfg.Archive)
	if err != nil {
		return err
	}
	defer func() {
		if failure := archive.Close(); failure != nil && !errors.Is(err, failure) {
			err = errors.Join(err, failure)
		}
	}()

	consensus, err := startConsensus(ctx, &cfg)
	if err != nil {
		return err
	}
	// The services stop last, because the consensus module takes their end for a failure.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan error, len(services))
	var group sync.WaitGroup
	defer group.Wait()
	defer stopServing()
	defer consensus.stop()
	group.Go(func() { consensus.watch(serving) })
	for id, svc := range services {
		cfg := cfg.Service
		cfg.ServiceID = int32(id)
		group.Go(func() { ended <- service.Run(serving, svc, cfg) })
	}

	for left := len(services); left > 0 && err == nil; left-- {
		select {
		case err = <-ended:
		case <-ctx.Done():
			return ctx.Err()
		case <-d.Done():
			return errors.Join(errors.New("the driver has stopped"), d.Err())
		case <-archive.Done():
			return errors.Join(errors.New("the archive has stopped"), archive.Err())
		case <-consensus.done:
			err = consensus.outcome(ended)
		}
	}
	// After a shutdown, the consensus module has yet to hear from the others. After a failure, it knows the cause.
	if err == nil || errors.Is(err, service.ErrConsensusLost) {
		consensus.await(ctx)
	}
	if !errors.Is(err, service.ErrConsensusLost) {
		return err
	}
	// A service that fails stops the consensus module, and that the other services, which may be the first to return.
	for len(ended) > 0 {
		if err := <-ended; err != nil && !errors.Is(err, service.ErrConsensusLost) {
			return err
		}
	}
	return consensus.explain()
}
