package survival

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/driver/settings"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/internal/wire"
)

// onSmallTmpfs runs the calling test again in a process whose /dev/shm has 64 MB,
// as a container's has. It returns a stage with a driver there, and nil here.
func onSmallTmpfs(t *testing.T) *stage { return onSmallTmpfsWith(t, driver.Config{}) }

func onSmallTmpfsWith(t *testing.T, cfg driver.Config) *stage {
	const inside = "SURVIVAL_TMPFS"
	if os.Getenv(inside) == "" {
		t.Parallel()
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.SysProcAttr = append(os.Environ(), inside+"=1"), namespaces(syscall.CLONE_NEWNS)
		out, err := cmd.CombinedOutput()
		if err != nil && (cmd.Process == nil || strings.Contains(string(out), "cannot mount")) {
			testenv.Missing(t, fmt.Errorf("cannot make a mount namespace: %w %s", err, out))
		} else if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return nil
	}
	if err := syscall.Mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64m"); err != nil {
		t.Fatal("cannot mount: ", err)
	}
	s := newStage(t)
	s.Channel = "aeron:ipc"
	cfg.Dir, cfg.DrainTimeout = s.Dir, time.Millisecond
	d, err := driver.Launch(s.ctx, cfg)
	s.ok(err)
	t.Cleanup(func() { _ = d.Close() })
	return s
}

// lap sends enough to touch every page of a default log.
func (s *stage) lap(pub *aeron.Publication, sub *aeron.Subscription) {
	msg := strings.Repeat("x", 100_000)
	for range 3*pub.TermLength()/len(msg) + 10 {
		s.roundTrip(pub, sub, msg)
	}
}

func TestRequestAndReplyFitAContainer(t *testing.T) {
	if s := onSmallTmpfs(t); s != nil {
		s.start("echo")
		s.lap(s.pair(s.connect(), streamID, streamID+1))
	}
}

func TestUDPRequestAndReplyFitAContainer(t *testing.T) {
	if s := onSmallTmpfs(t); s != nil {
		s.Channel = "aeron:udp?endpoint=" + aerontest.FreeAddress(t)
		s.start("echo")
		s.lap(s.pair(s.connect(), streamID, streamID+1))
	}
}

// openSessions has a mock peer open more sessions than fit, and waits until the driver has
// answered them all.
func (s *stage) openSessions(c *aeron.Client, address string, sessions int, termLength int32) {
	sub, err := c.AddSubscription(s.ctx, "aeron:udp?endpoint="+address, streamID)
	s.ok(err)
	peer, err := net.Dial("udp", address)
	s.ok(err)
	defer peer.Close()
	for session := range int32(sessions) {
		_, err := peer.Write(wire.Setup{Stream: wire.Stream{SessionID: session, StreamID: streamID}, TermLength: termLength, MTU: 1408}.Append(nil))
		s.ok(err)
	}
	file, err := cnc.Open(s.Dir, false)
	s.ok(err)
	s.eventually(func() error {
		if refused, _ := file.Counters.SystemValue(counters.Errors); sub.ImageCount()+int(refused) < sessions {
			return errors.New("some setups are unanswered")
		}
		return nil
	})
}

func TestRemoteSendersLeaveSpaceForLocalStreams(t *testing.T) {
	if s := onSmallTmpfs(t); s != nil {
		c := s.connect()
		s.openSessions(c, aerontest.FreeAddress(t), 12, 2<<20)
		s.lap(s.pair(c, streamID, streamID))
	}
}

func TestRemoteSendersLeaveSpaceUnderUpstreamsDefaults(t *testing.T) {
	if s := onSmallTmpfsWith(t, settings.Upstream()); s != nil {
		s.Channel = "aeron:ipc?term-length=4m"
		c := s.connect()
		s.openSessions(c, aerontest.FreeAddress(t), 100, 256<<10)
		s.lap(s.pair(c, streamID, streamID))
	}
}

func TestOneImageWithUpstreamsTermsFitsAContainer(t *testing.T) {
	s := onSmallTmpfs(t)
	if s == nil {
		return
	}
	channel := "aeron:udp?endpoint=" + aerontest.FreeAddress(t) + "|term-length=16m"
	sub, err := s.connect().AddSubscription(s.ctx, channel, streamID)
	s.ok(err)
	// The sender's driver stands in for another host, so its files are elsewhere.
	remote, err := driver.Launch(s.ctx, driver.Config{Dir: filepath.Join(t.TempDir(), "remote"), DrainTimeout: time.Millisecond})
	s.ok(err)
	defer remote.Close()
	c, err := aeron.Connect(s.ctx, aeron.Config{Dir: remote.Dir()})
	s.ok(err)
	defer c.Close()
	pub, err := c.AddPublication(s.ctx, channel, streamID)
	s.ok(err)
	s.lap(pub, sub)
	s.Channel = "aeron:ipc?term-length=2m" // what is left has no room for a default log
	s.lap(s.pair(s.connect(), streamID, streamID))
}

func TestFullTmpfsRefusesTheAdd(t *testing.T) {
	s := onSmallTmpfs(t)
	if s == nil {
		return
	}
	c := s.connect()
	var pubs []*aeron.Publication
	for {
		pub, err := c.AddPublication(s.ctx, s.Channel, int32(len(pubs)))
		if err == nil {
			pubs = append(pubs, pub)
			continue
		}
		if refusal, ok := errors.AsType[*aeron.DriverError](err); !ok || refusal.Code != aeron.CodeStorageSpace || len(pubs) < 4 {
			t.Fatal(len(pubs), err)
		}
		s.fails(err, nil, "12587008", "free", "term-length")
		break
	}
	var subs []*aeron.Subscription
	for _, pub := range pubs {
		sub, err := c.AddSubscription(s.ctx, s.Channel, pub.StreamID())
		s.ok(err)
		subs = append(subs, sub)
	}
	s.fillDisk()
	for i, pub := range pubs {
		s.lap(pub, subs[i])
	}
}

func (s *stage) fillDisk() (name string) {
	name = filepath.Join(filepath.Dir(s.Dir), "ballast")
	s.fails(os.WriteFile(name, make([]byte, 64<<20), 0o600), syscall.ENOSPC)
	return name
}

func TestSparseLogOnAFullTmpfsIsBackPressured(t *testing.T) {
	s := onSmallTmpfs(t)
	if s == nil {
		return
	}
	s.Channel = "aeron:ipc?sparse=true|term-length=16m"
	pub, sub := s.pair(s.connect(), streamID, streamID)
	s.roundTrip(pub, sub, "first")
	ballast := s.fillDisk()
	msg := strings.Repeat("x", 100_000)
	for {
		ctx, cancel := context.WithTimeout(s.ctx, 100*time.Millisecond)
		_, err := pub.Send(ctx, []byte(msg))
		cancel()
		if err == nil {
			s.expect(sub, msg)
		} else if s.fails(err, aeron.ErrBackPressured); strings.Contains(err.Error(), "no space") {
			break
		}
		s.ok(s.ctx.Err())
	}
	s.ok(os.Remove(ballast))
	s.lap(pub, sub)
}

// Any number of publishers may pass the limit check of a shared log at once, and between
// them they can fill the rest of the term. Touching a page without storage would be a fault.
func TestSparseSharedLogHasSpaceForAllOvershoot(t *testing.T) {
	s := onSmallTmpfs(t)
	if s == nil {
		return
	}
	s.Channel = "aeron:ipc?sparse=true|term-length=16m"
	pub, sub := s.pair(s.connect(), streamID, streamID)
	s.roundTrip(pub, sub, "first")
	s.fillDisk()
	paths, err := filepath.Glob(filepath.Join(s.Dir, "publications", "*.logbuffer"))
	s.ok(err)
	log, err := logbuf.Open(paths[0], true)
	s.ok(err)
	debug.SetPanicOnFault(true)
	// A subscriber then looks for a frame at the start of the next term.
	for position := log.ProducerPosition(); position <= log.TermEnd(log.Ceiling()-1); position += logbuf.FrameAlignment {
		log.Mapping().Bytes()[log.Index(position)] = 0
	}
}

// countersInUse returns how many counters the driver in dir has allocated.
func countersInUse(dir string) (n int, err error) {
	file, err := cnc.Open(dir, false)
	if err != nil {
		return 0, err
	}
	for range file.Counters.All() {
		n++
	}
	return n, file.Mapping.Unmap()
}

// footprint is everything that streams and clients could leak.
type footprint struct{ files, counters, mappedLogs, descriptors int }

func (s *stage) footprint(pid int) (f footprint) {
	files, err := filepath.Glob(filepath.Join(s.Dir, "*", "*.logbuffer"))
	s.ok(err)
	f.files = len(files)
	f.counters, err = countersInUse(s.Dir)
	s.ok(err)
	f.mappedLogs, f.descriptors, err = holdings(pid, s.Dir)
	s.ok(err)
	return f
}

func (s *stage) returnsTo(pid int, want footprint) {
	s.Helper()
	s.eventually(func() error {
		got := s.footprint(pid)
		if got.descriptors = max(got.descriptors, want.descriptors); got != want {
			return fmt.Errorf("process %d holds %+v, not %+v", pid, got, want)
		}
		return nil
	})
}

func TestClosedStreamsGiveEverythingBack(t *testing.T) {
	s := newStage(t)
	d := s.start("driver")
	mine, its := s.footprint(os.Getpid()), s.footprint(d.Pid())
	var kept []any
	for round := range 20 {
		c := s.connect()
		pub, sub := s.pair(c, streamID, streamID)
		s.roundTrip(pub, sub, "hello")
		s.send(pub, "unread")
		kept = append(kept, c, pub, sub, sub.ImageBySessionID(pub.SessionID()))
		if round%2 == 0 {
			s.ok(errors.Join(pub.Close(), sub.Close()))
			s.eventually(func() error {
				if f := s.footprint(os.Getpid()); f.files+f.mappedLogs > 0 {
					return fmt.Errorf("an open client holds %+v", f)
				}
				return nil
			})
		}
		s.ok(c.Close())
	}
	s.returnsTo(os.Getpid(), mine)
	s.returnsTo(d.Pid(), its)
	runtime.KeepAlive(kept)
}
