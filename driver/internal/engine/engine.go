// Package engine builds a driver from its parts, runs it, and takes it down.
package engine

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/control/conductor"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/home"
	"github.com/aeron/aeron/driver/internal/network/inject"
	"github.com/aeron/aeron/driver/internal/network/names"
	"github.com/aeron/aeron/driver/internal/network/secure"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/link"
	"github.com/aeron/aeron/internal/lossreport"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/shm"
	"github.com/aeron/aeron/internal/trust"
	"github.com/aeron/aeron/internal/units"
)

// World is a driver's clock, network and source of randomness, which tests replace.
type World struct {
	Clock   clock.Clock
	Network udp.Network
	Seed    uint64
	// Inline makes a driver in invoker mode deterministic: slow work is done within
	// DoWork, and there are no bells or links, so the conductor polls for every client.
	Inline bool

	// For simulations of secure channels: a stand-in for crypto/rand, and secure.Config.GenerationBits.
	Entropy        io.Reader
	GenerationBits uint

	// Tap, if not nil, wraps the network that channels use, and so sees their frames as plain text.
	Tap func(udp.Network) udp.Network
}

// RealWorld returns the system's clock and network, and a fresh seed.
func RealWorld() World { return World{Clock: clock.System, Network: udp.System, Seed: rand.Uint64()} }

// Engine is a running driver.
type Engine struct {
	settings  *settings.Resolved
	world     World
	dir       *home.Dir
	cnc       *cnc.Owned
	conductor *conductor.Conductor
	secure    *secure.Network // nil without credentials
	threads   []*thread
	running   sync.WaitGroup
	undo      []func() error // run in reverse order when the driver stops

	stepping sync.Mutex // held during DoWork, in invoker mode
	halted   bool       // guarded by stepping
	aborted  bool

	started  chan struct{} // closed when Start has finished; a terminate command waits for it
	stopping sync.Once
	done     chan struct{}
	err      error
}

// Start starts a driver in the directory at path.
func Start(ctx context.Context, path string, s *settings.Resolved, w World) (*Engine, error) {
	credentials, err := loadCredentials(s, w.Clock)
	if err != nil {
		return nil, err
	}
	dir, err := home.Claim(ctx, path, s)
	if err != nil {
		return nil, err
	}
	e := &Engine{settings: s, world: w, dir: dir, started: make(chan struct{}), done: make(chan struct{})}
	if err := e.build(ctx, credentials); err != nil {
		return nil, errors.Join(err, e.dismantle(), dir.Release(true))
	}
	e.cnc.Ready(w.Clock.Now().WallMs)
	close(e.started)
	return e, nil
}

func (e *Engine) onStop(f func() error) { e.undo = append(e.undo, f) }

func (e *Engine) build(ctx context.Context, credentials trust.Source) error {
	s, w := e.settings, e.world
	loss, err := e.makeFiles()
	if err != nil {
		return err
	}
	ringer, bells, err := e.makeBells()
	if err != nil {
		return err
	}
	threadOf, err := e.makeThreads()
	if err != nil {
		return err
	}
	errs := &errorLog{clock: w.Clock, cnc: e.cnc, settings: s}
	network, err := e.makeNetwork(credentials, errs.report)
	if err != nil {
		return err
	}
	if w.Tap != nil {
		network = w.Tap(network)
	}
	resolver, err := names.New(ctx, names.Config{
		Settings: s, Clock: w.Clock, Counters: e.cnc.Allocator, System: e.cnc.System, Error: errs.report, Secure: e.secure,
	})
	if err != nil {
		return err
	}
	e.onStop(func() error { resolver.Close(); return nil })

	workers := resource.NewWorkers(w.Inline, threadOf[bell.Conductor].poller.Wake)
	snd, err := sender.New(sender.Config{
		Poller: threadOf[bell.Sender].poller, Settings: s, System: e.cnc.System, Bell: bells[bell.Sender], Ringer: ringer,
		Emit: func(event sender.Event) { e.conductor.OnSenderEvent(event) }, Error: errs.report,
	})
	if err != nil {
		return err
	}
	rcv, err := receiver.New(receiver.Config{
		Poller: threadOf[bell.Receiver].poller, Settings: s, System: e.cnc.System, Bell: bells[bell.Receiver], Ringer: ringer,
		Emit: func(event receiver.Event) { e.conductor.OnReceiverEvent(event) }, Error: errs.report,
		Rand: rand.New(rand.NewPCG(w.Seed, 2)),
	})
	if err != nil {
		return err
	}
	e.conductor, err = conductor.New(conductor.Config{
		Now: w.Clock.Now(), Settings: s, Dir: e.dir, CnC: e.cnc, Workers: workers, Ringer: ringer,
		Rand: rand.New(rand.NewPCG(w.Seed, 1)), Report: errs.report,
		Poller: threadOf[bell.Conductor].poller, Bell: bells[bell.Conductor], Network: inject.Wrap(network, s),
		Lookup: resolver.Lookup, Loss: loss, ToSender: snd.Do, ToReceiver: rcv.Do,
		Terminate: func() { go func() { <-e.started; e.Close() }() },
	})
	if err != nil {
		return err
	}
	e.onStop(func() error {
		workers.Stop()
		defer e.conductor.Close()
		var undelivered error
		if !e.aborted {
			rcv.Leave()
			undelivered = e.conductor.Undelivered()
		}
		return errors.Join(snd.Close(), rcv.Close(), undelivered)
	})
	for slot, duty := range [...]agent.Duty{bell.Conductor: e.conductor, bell.Sender: snd, bell.Receiver: rcv} {
		threadOf[slot].duties = append(threadOf[slot].duties, duty)
	}
	if err := errors.Join(e.listen(errs.report), e.dir.Share()); err != nil {
		return err
	}
	return e.run()
}

// makeFiles makes cnc.dat and the loss report.
func (e *Engine) makeFiles() (_ *lossreport.Writer, err error) {
	s := e.settings
	e.cnc, err = cnc.Create(e.dir.Path(), cnc.Params{
		ToDriverLength: s.CommandBufferLength, ToClientsLength: s.BroadcastBufferLength,
		CounterValuesLength: s.CountersBufferLength, ErrorLogLength: s.ErrorBufferLength, PageSize: s.FilePageSize,
		ClientLiveness: s.ClientLivenessTimeout, CounterReuseDelay: s.CounterReuseTimeout, Perm: e.dir.Perm(),
	}, e.world.Clock.Now().WallMs)
	if err != nil {
		return nil, err
	}
	e.onStop(e.cnc.Mapping.Unmap)
	e.cnc.Counters.AppendLabel(int32(counters.ResolutionChanges), ": driverName="+s.ResolverName)
	e.cnc.Counters.AppendLabel(int32(counters.NameResolverTimeExceeded), ": threshold="+units.FormatDuration(s.ResolverThreshold))
	length := shm.Align(s.LossReportLength, s.FilePageSize)
	loss, err := shm.Create(e.dir.Join(lossreport.FileName), length, e.dir.Perm())
	if err != nil {
		return nil, err
	}
	e.onStop(loss.Unmap)
	e.cnc.System[counters.BytesMapped].Add(int64(length))
	return lossreport.NewWriter(loss.Bytes()), loss.Reserve(0, length)
}

// makeBells gives each agent its bell, where the system has them.
func (e *Engine) makeBells() (_ bell.Ringer, bells [bell.FirstClient]*bell.Listener, err error) {
	if e.world.Inline {
		return bell.Silent{}, bells, nil
	}
	for slot := range bell.FirstClient {
		if err = bell.Create(e.dir.Path(), slot, e.dir.Perm()); errors.Is(err, bell.ErrUnsupported) {
			return bell.Silent{}, bells, nil
		} else if err != nil {
			return nil, bells, err
		}
		if bells[slot], err = bell.Listen(e.dir.Path(), slot); err != nil {
			return nil, bells, err
		}
		e.onStop(bells[slot].Close)
	}
	board, err := bell.Open(e.dir.Path())
	if err != nil {
		return nil, bells, err
	}
	e.onStop(board.Close)
	return board, bells, nil
}

// listen accepts the links of Go clients. At a stop the links close first, but only after
// the heartbeat has been set, from which clients learn whether the stop was orderly.
func (e *Engine) listen(report func(error)) error {
	if e.world.Inline {
		return nil
	}
	server, err := link.Listen(link.ServerConfig{
		Dir: e.dir.Path(), Perm: e.dir.Perm(), StartTime: e.cnc.StartMs,
		Linked: e.conductor.OnLinked, Unlinked: e.conductor.OnUnlinked, Report: report,
	})
	if err == nil {
		e.onStop(server.Close)
	} else if link.Unsupported(err) {
		return nil
	}
	return err
}

// dismantle stops the agents and undoes build.
func (e *Engine) dismantle() error {
	e.halt()
	if e.cnc != nil && !e.aborted {
		e.cnc.SetHeartbeat(cnc.Stopped)
	}
	var errs []error
	for _, undo := range slices.Backward(e.undo) {
		errs = append(errs, undo())
	}
	return errors.Join(errs...)
}

// Dir returns the driver's directory, as an absolute path.
func (e *Engine) Dir() string { return e.dir.Path() }

// Done is closed once the driver has stopped.
func (e *Engine) Done() <-chan struct{} { return e.done }

// Err returns the result of the stop, or nil before it.
func (e *Engine) Err() error {
	select {
	case <-e.done:
		return e.err
	default:
		return nil
	}
}

// Shutdown drains until ctx ends, and then stops the driver.
func (e *Engine) Shutdown(ctx context.Context) error { return e.shutdown(ctx, func() {}) }

// Close is Shutdown that gives up once the drain timeout has passed without remote
// drivers confirming more.
func (e *Engine) Close() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	timeout := time.AfterFunc(e.settings.DrainTimeout, cancel)
	defer timeout.Stop()
	return e.shutdown(ctx, func() { timeout.Reset(e.settings.DrainTimeout) })
}

func (e *Engine) shutdown(ctx context.Context, onProgress func()) error {
	return e.stop(func() error {
		e.drain(ctx, onProgress)
		return errors.Join(e.dismantle(), e.dir.Release(e.settings.DeleteDirOnShutdown))
	})
}

// Abort stops the driver as a crash would: no client is told, and its files stay.
func (e *Engine) Abort() error {
	return e.stop(func() error {
		e.aborted = true
		if e.secure != nil {
			e.secure.Abandon()
		}
		return errors.Join(e.dismantle(), e.dir.Abandon())
	})
}

func (e *Engine) stop(how func() error) error {
	e.stopping.Do(func() {
		e.err = how()
		close(e.done)
	})
	return e.err
}
