package link

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/fdlimit"
)

// acceptRetry is the pause after a failure to accept.
const acceptRetry = 50 * time.Millisecond

// Peer is a linked client, as the driver sees it.
type Peer struct {
	Hello
	// Slot is bell.None if no bell could be made. The driver then polls for the
	// client as it does for upstream's, but still notices its death at once.
	Slot bell.Slot
}

// ServerConfig describes the driver's end of the links.
type ServerConfig struct {
	Dir       string
	Perm      fs.FileMode // of the socket and the bells
	StartTime int64       // as in cnc.dat

	// Linked is called before the client is answered, hence before it can send
	// a command. Unlinked is called once it has closed or died; commands that it
	// sent earlier may still be in the ring. Both are called on the server's
	// goroutines, and must not block.
	Linked, Unlinked func(Peer)

	// Report is told why a client could not be accepted.
	Report func(error)
}

// Server accepts links.
type Server struct {
	cfg      ServerConfig
	listener *net.UnixListener
	running  sync.WaitGroup
	spare    spareDescriptor // belongs to accept

	mu    sync.Mutex
	conns map[net.Conn]struct{} // nil once closed
	free  []bell.Slot
	next  bell.Slot
}

// Listen makes the socket, which must not exist, and serves it until Close.
func Listen(cfg ServerConfig) (*Server, error) {
	s := &Server{cfg: cfg, conns: map[net.Conn]struct{}{}, next: bell.FirstClient}
	err := withAddress(cfg.Dir, func(address string) (err error) {
		s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, err
	}
	// The socket stays behind, so that a client can tell that its driver is dead.
	s.listener.SetUnlinkOnClose(false)
	name := filepath.Join(cfg.Dir, SocketName)
	if err := os.Chmod(name, cfg.Perm); err != nil {
		return nil, errors.Join(err, s.listener.Close(), os.Remove(name))
	}
	s.spare.hold()
	s.running.Go(s.accept)
	return s, nil
}

func (s *Server) accept() {
	defer s.spare.release()
	for {
		conn, err := s.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case fdlimit.Exhausted(err) && !awaitClient(s.listener, acceptRetry): // the spare is kept until one comes
		case fdlimit.Exhausted(err) && s.spare.release():
		case err != nil: // any client waits in the backlog
			s.cfg.Report(fmt.Errorf("accepting clients: %w", fdlimit.Explain(err)))
			time.Sleep(acceptRetry)
		case !s.spare.hold() || usesReserve(conn):
			s.refuse(conn)
			s.spare.hold()
		default:
			s.admit(conn)
		}
	}
}

func (s *Server) admit(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns == nil {
		_ = conn.Close()
		return
	}
	s.conns[conn] = struct{}{}
	s.running.Go(func() { s.serve(conn) })
}

func (s *Server) serve(conn net.Conn) {
	peer := Peer{Slot: bell.None}
	defer func() {
		_ = conn.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, conn)
		if peer.Slot != bell.None {
			s.free = append(s.free, peer.Slot)
		}
	}()
	var err error
	if peer.Hello, err = receive[Hello](conn); err != nil {
		_ = send(conn, Welcome{Slot: bell.None}) // lets a client of another version see that ours differs
		return
	}
	peer.Slot = s.takeSlot()
	s.cfg.Linked(peer)
	defer s.cfg.Unlinked(peer)
	if send(conn, Welcome{peer.Slot, s.cfg.StartTime}) == nil {
		_, _ = conn.Read(make([]byte, 1))
	}
}

func (s *Server) takeSlot() bell.Slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.free); n > 0 {
		slot := s.free[n-1]
		s.free = s.free[:n-1]
		return slot
	}
	slot := s.next
	if slot.ForLogs() >= bell.Slots ||
		bell.Create(s.cfg.Dir, slot, s.cfg.Perm) != nil || bell.Create(s.cfg.Dir, slot.ForLogs(), s.cfg.Perm) != nil {
		return bell.None
	}
	s.next += 2
	return slot
}

// Close ends every link, which tells the clients that the driver has gone.
func (s *Server) Close() error {
	err := s.listener.Close()
	s.mu.Lock()
	for conn := range s.conns {
		_ = conn.Close()
	}
	s.conns = nil
	s.mu.Unlock()
	s.running.Wait()
	return err
}
