package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
)

// Run applies the cluster's log to svc until the cluster is shut down (nil), ctx ends (its error), or something fails.
//
// Start it before or after the node's consensus module, with a svc that has no state yet. When Run returns, the
// consensus module stops too. A service cannot rejoin one that is running, so restart both.
func Run(ctx context.Context, svc Service, cfg Config) error {
	if svc == nil {
		return errors.New("service: Run needs a Service")
	}
	cfg, err := cfg.resolve()
	if err != nil {
		return err
	}
	n := &node{cfg: cfg, svc: svc, terminateAt: codec.None, ackAt: codec.None}
	n.ctx, n.stop = context.WithCancelCause(ctx)
	defer n.close()
	if err = n.connect(); err == nil {
		err = n.run()
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))):
		return ctx.Err()
	case n.ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = context.Cause(n.ctx)
	}
	// To stop the consensus module is the usual way to stop a node. If that has failed, its own log says why.
	if n.monitor != nil && !errors.Is(err, ErrConsensusLost) {
		n.monitor.record(err)
	}
	return fmt.Errorf("%s: %w", cfg.Name, err)
}

// node is the container of one service. Only the goroutine of Run uses it, except where a field is safe for more.
type node struct {
	cfg        Config
	svc        Service
	ctx        context.Context
	stop       context.CancelCauseFunc
	background sync.WaitGroup

	client   *aeron.Client
	commitID atomic.Pointer[int64] // the registration id of the consensus module's commit position
	monitor  *monitor
	egress   egress
	cluster  Cluster
	role     Role

	log      *joinedLog             // nil between two logs
	joins    []codec.ServiceMessage // the logs to join after it
	assembly assembly
	event    codec.ServiceMessage
	failure  error // of the event or command at which a poll has ended

	snapshotDue        bool
	isShutdown         bool  // the consensus module asked for terminateAt in good order
	terminateAt, ackAt int64 // the positions that the consensus module has asked for, or codec.None
}

// connect makes the client, and the streams to and from the consensus module.
func (n *node) connect() (err error) {
	cfg, driver := &n.cfg, n.cfg.Driver
	driver.OnUnavailableCounter = func(registrationID int64, counterID int32) {
		if id := n.commitID.Load(); id != nil && *id == registrationID {
			n.stop(ErrConsensusLost)
		}
		if cfg.Driver.OnUnavailableCounter != nil {
			cfg.Driver.OnUnavailableCounter(registrationID, counterID)
		}
	}
	if n.client, err = aeron.Connect(n.ctx, driver); err != nil {
		return err
	}
	if n.monitor, err = newMonitor(n.ctx, cfg, n.client); err != nil {
		return err
	}
	n.background.Go(func() { n.monitor.watch(n.ctx) })
	n.background.Go(func() {
		select {
		case <-n.client.Done():
			n.stop(n.client.Err())
		case <-n.ctx.Done():
		}
	})
	n.egress = egress{ctx: n.ctx, cfg: cfg, client: n.client, monitor: n.monitor}

	c := &consensus{ctx: n.ctx, serviceID: cfg.ServiceID, monitor: n.monitor}
	if c.requests, err = n.client.AddPublication(n.ctx, cfg.ControlChannel, cfg.ConsensusStreamID); err != nil {
		return err
	}
	n.cluster.consensus = c
	c.commands, err = n.client.AddSubscription(n.ctx, cfg.ControlChannel, cfg.ServiceStreamID)
	return err
}

func (n *node) close() {
	n.stop(aeron.ErrClosed)
	n.background.Wait()
	if n.monitor != nil {
		n.monitor.close()
	}
	if n.client != nil {
		n.client.Close()
	}
}

func (n *node) run() error {
	if err := n.start(); err != nil {
		return err
	}
	return n.guard(n.serve)
}

// guard turns a panic of the service into an error.
func (n *node) guard(fn func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("at position %d of the log: %w", n.cluster.position, &PanicError{value, debug.Stack()})
		}
	}()
	return fn()
}

// start finds the consensus module, loads the snapshot that it names, and tells it that the service is ready.
func (n *node) start() error {
	var from recovery
	c := &n.cluster
	what := fmt.Sprintf("the consensus module of cluster %d to start on the driver in %s (one that is already running must be restarted)",
		n.cfg.ClusterID, n.client.Dir())
	err := n.await(what, func() (found bool) {
		from, c.consensus.commit, found = findConsensus(n.client, n.cfg.ClusterID)
		return found
	})
	if err != nil {
		return err
	}
	n.commitID.Store(new(c.consensus.commit.RegistrationID()))
	if _, err := n.committed(); err != nil { // it may have gone before the line above
		return err
	}
	c.term, c.position, c.time = from.term, from.position, from.time
	if from.term != codec.None {
		err = n.guard(func() error { return n.loadSnapshot(from.snapshots) })
	}
	// A service that has failed acks too. Only the newer consensus modules understand an ack that says so,
	// but all of them stop when the client that an ack has named goes away.
	if ackErr := c.consensus.ack(c.position, c.time, n.client.ID()); err == nil || ackErr != nil {
		return cmp.Or(err, ackErr)
	}
	_ = n.await(fmt.Sprintf("the node's other services, in order to stop the node: %v", err), func() bool { return from.counter.Err() != nil })
	return err
}

// committed returns the position up to which the log may be applied.
func (n *node) committed() (int64, error) {
	position, err := n.cluster.consensus.commit.Get()
	if err != nil && errors.Is(err, aeron.ErrCounterFreed) {
		err = ErrConsensusLost
	}
	return position, err
}
