// Package secure encrypts and authenticates every datagram of the sockets of a [udp.Network].
//
// Two sockets share a session, which a mutual TLS 1.3 handshake on their own ports sets up. Its
// datagrams are protected with AES-GCM as in RFC 9001. A socket that sends the same data to many
// peers encrypts it once, with a group key that it gives to each of them over their session.
// docs/security.md has the wire format and the threats.
//
// A socket's state belongs to the agent that watches it. The slow parts, which are TLS and the
// reading of credentials, run on one worker goroutine that exists only while it has jobs.
package secure

import (
	"cmp"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/trust"
)

const (
	// refreshInterval is how often the credentials are read again, while they are in use.
	refreshInterval = time.Second

	// With more jobs than this, the worker rests for as long as it works. So a flood of handshakes
	// takes at most about half of one processor, however costly the driver's key.
	floodBacklog = 16
)

// Config is what a secure network needs.
type Config struct {
	Network     udp.Network
	Credentials trust.Source
	Clock       clock.Clock
	Rand        io.Reader // for ids and group keys; it must not fail, and is read by several goroutines
	Counters    *counters.Security
	Report      func(error) // called from any goroutine

	// For simulations. Inline does the worker's jobs on the caller. If GenerationBits is not 0, a
	// key protects only 1<<GenerationBits datagrams; all peers must have the same value.
	Inline         bool
	GenerationBits uint
}

// Network is a [udp.Network] whose sockets are secure, unless they are opened with Plain.
type Network struct {
	config         Config
	generationBits uint
	accepted       atomic.Int32 // handshakes in progress that peers have started
	abandoned      atomic.Bool

	credentials atomic.Pointer[trust.Credentials]
	refreshAt   atomic.Int64 // a clock.Mono
	lastFailure string       // of the source; the worker's

	mu      sync.Mutex
	duties  map[*agent.Poller]*Duty
	jobs    []func()
	urgent  []func()
	working bool
	worker  sync.WaitGroup
}

// New returns a secure network. It fails if the credentials cannot be loaded.
func New(c Config) (*Network, error) {
	first, err := c.Credentials()
	if err != nil {
		return nil, err
	}
	n := &Network{config: c, generationBits: cmp.Or(c.GenerationBits, defaultGenerationBits), duties: map[*agent.Poller]*Duty{}}
	n.adopt(first)
	return n, nil
}

// Open implements [udp.Network]. The socket must be watched before it sends, and by a poller whose
// runner has the network's [Network.Duty].
func (n *Network) Open(o udp.Options) (udp.Socket, error) {
	inner, err := n.config.Network.Open(o)
	if err != nil || o.Plain {
		return inner, err
	}
	return newSocket(n, inner, o), nil
}

// Abandon makes sockets close without telling their peers, as in a crash.
func (n *Network) Abandon() { n.abandoned.Store(true) }

// Close waits for the worker. Every socket must have been closed.
func (n *Network) Close() error {
	n.worker.Wait()
	return nil
}

// submit has the worker run job, after all earlier ones. A handshake or a session has at most one
// job waiting, which bounds the queue.
func (n *Network) submit(job func()) { n.enqueue(&n.jobs, job) }

// submitUrgent is submit for a job that goes ahead of all handshakes, so that a flood of those
// cannot keep a peer from being cut off.
func (n *Network) submitUrgent(job func()) { n.enqueue(&n.urgent, job) }

func (n *Network) enqueue(queue *[]func(), job func()) {
	if n.config.Inline {
		job()
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if *queue = append(*queue, job); !n.working {
		n.working = true
		n.worker.Go(n.work)
	}
}

func (n *Network) work() {
	for job, backlog := n.nextJob(); job != nil; job, backlog = n.nextJob() {
		start := time.Now()
		if job(); backlog > floodBacklog {
			time.Sleep(time.Since(start))
		}
	}
}

// nextJob takes a job, and returns the length that its queue had. It returns nil if the worker is to end.
func (n *Network) nextJob() (job func(), backlog int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	queue := &n.urgent
	if len(*queue) == 0 {
		queue = &n.jobs
	}
	jobs := *queue
	if n.working = len(jobs) > 0; n.working {
		job, jobs[0], *queue = jobs[0], nil, jobs[1:]
	}
	return job, len(jobs)
}

// reloadIfDue has the worker read the credentials again, if that is due.
func (n *Network) reloadIfDue(now clock.Mono) {
	if n.claimRefresh(now) {
		n.submitUrgent(n.reload)
	}
}

// claimRefresh reports whether the credentials are due to be read, and if so leaves that to the caller.
func (n *Network) claimRefresh(now clock.Mono) bool {
	at := n.refreshAt.Load()
	return int64(now) >= at && n.refreshAt.CompareAndSwap(at, int64(now.Add(refreshInterval)))
}

// refresh returns the credentials, after reading them again if that is due. It is the worker's.
func (n *Network) refresh() *trust.Credentials {
	if n.claimRefresh(n.config.Clock.Now().Mono) {
		n.reload()
	}
	return n.credentials.Load()
}

// reload reports a failure only when it repeats, because a certificate and its key cannot be
// replaced at the same instant.
func (n *Network) reload() {
	fresh, err := n.config.Credentials()
	if fresh != n.credentials.Load() {
		n.adopt(fresh)
		n.count(counters.CredentialReloads)
	}
	if err == nil {
		n.lastFailure = ""
		return
	}
	if err.Error() == n.lastFailure {
		n.count(counters.CredentialErrors)
		n.config.Report(fmt.Errorf("WARN keeping the old version of a TLS credential: %w", err))
	}
	n.lastFailure = err.Error()
}

func (n *Network) adopt(c *trust.Credentials) {
	n.credentials.Store(c)
	n.config.Counters[counters.CertificateExpiry].Set(c.Certificate.Leaf.NotAfter.Unix())
}

func (n *Network) count(id counters.SecurityID) { n.config.Counters[id].Add(1) }

func (n *Network) countKeyChange() { n.count(counters.KeyChanges) }

func (n *Network) randomBytes(length int) []byte {
	b := make([]byte, length)
	must(io.ReadFull(n.config.Rand, b))
	return b
}

func (n *Network) random() uint64 { return le.Uint64(n.randomBytes(8)) }
