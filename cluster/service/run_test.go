package service

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/cluster/internal/codec"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/markfile"
)

func TestEveryEventReachesTheService(t *testing.T) {
	aerontest.CheckLeaks(t)
	f := newFake(t)
	client := f.lead()
	f.event(message{Template: codec.NewLeadershipTermEvent, TermID: 5, MemberID: 2, TimeUnit: int32(microseconds), AppVersion: 7})
	long := strings.Repeat("in fragments ", 500)
	f.say(1, long)
	if h := f.expectReply(client, long); h != (codec.SessionHeader{TermID: 5, SessionID: 1, Time: 3}) {
		t.Errorf("the reply has header %+v", h)
	}
	f.write([]byte{0, 0, 25, 0, 111, 0, 16, 0}) // a template that is obsolete
	f.event(message{Template: codec.ClusterActionRequest, Code: codec.ActionSnapshot, Flags: codec.FlagStandbySnapshot})
	f.event(message{Template: codec.TimerEvent, ID: 9})
	f.say(math.MinInt64|4<<56|1, "hello")
	f.event(message{Template: codec.SessionCloseEvent, SessionID: 1, Code: int32(TimedOut)})
	f.expect("term 5 of 2", "1 says "+long, "timer 9 at 1970-01-01T00:00:00.000005Z", "service 4 says hello", "1 timed out")

	f.command(message{Template: codec.RequestServiceAck, Position: f.position})
	f.ack(f.position) // and so none came for the standby snapshot
	f.command(message{Template: codec.ServiceTerminationPosition, Position: f.position + 96})
	f.event(message{Template: codec.NewLeadershipTermEvent, TermID: 6})
	f.ack(f.position)
	f.expect("term 6 of 0")
	if err := f.expectEnd(); err != nil || f.logged.String() != "" {
		t.Errorf("a shutdown gives %v, and logs %q", err, &f.logged)
	}
}

func TestOnlyCommittedEventsAreApplied(t *testing.T) {
	f := newFake(t)
	client := f.lead()
	f.say(1, "kept")
	f.expectReply(client, "kept")
	kept := f.position
	f.write(f.encode(1, "discarded"))

	f.position = kept
	f.join(Follower)
	f.say(1, "unanswered")
	f.expect("1 says kept", "follower", "1 says unanswered")
	f.join(Leader)
	f.say(1, "answered")
	f.expectReply(client, "answered")
}

func TestMessageMaySpanAReplayAndTheLiveLog(t *testing.T) {
	f := newFake(t)
	f.start()
	f.join(Follower)
	f.open(1)
	text := strings.Repeat("x", 2000)
	start, data, first := f.position, f.encode(1, text), f.log.MaxPayloadLength()
	f.write(data)
	f.position = start + int64(first+aeron.HeaderLength)
	f.commit.Set(f.position)
	f.join(Follower)

	le, rest := binary.LittleEndian, data[first:]
	frame := append(le.AppendUint32(nil, uint32(aeron.HeaderLength+len(rest))), 0, aeron.FlagEnd, 1, 0)
	frame = must(binary.Append(frame, le, []int32{f.log.TermOffset(), f.log.SessionID(), logStream, f.log.TermID(), 0, 0}))(t)
	frame = append(append(frame, rest...), make([]byte, -len(rest)&31)...)
	check(t, f.log.WaitConnected(f.ctx))
	check(t, poll(f.ctx, func() (bool, error) { return f.log.AvailableWindow() > 0, nil }))
	f.commit.Set(must(f.log.OfferBlock(frame))(t))
	f.expect("1 says " + text)
}

func TestRequestsSurviveBackPressure(t *testing.T) {
	f := newFake(t)
	f.cfg.ServiceID = 2
	f.start()
	f.join(Follower)
	f.open(1)
	const count = 3000 // several times what the control channel holds
	f.onMessage(func(c *Cluster, s *Session, _ []byte) error {
		if err := c.Send(make([]byte, 16353)); !errors.Is(err, aeron.ErrMessageTooLong) {
			return fmt.Errorf("a long message gives %w", err)
		}
		for i := range int64(count) {
			c.ScheduleTimer(i, c.Time().Add(time.Microsecond))
			c.CancelTimer(i)
		}
		s.Close()
		s.Close()
		return c.Send([]byte("done"))
	})
	f.say(1, "")
	for i := range int64(count) {
		f.expectRequest(message{Template: codec.ScheduleTimer, ID: i, Time: f.time + 1})
		f.expectRequest(message{Template: codec.CancelTimer, ID: i})
	}
	f.expectRequest(message{Template: codec.CloseSession, SessionID: 1})
	data := f.request()
	if h, _ := codec.DecodeSessionHeader(data); h.SessionID != 2 || string(data[codec.SessionHeaderLength:]) != "done" {
		t.Errorf("the service's message is %q", data)
	}
	f.join(Leader)
	f.expectRequest(message{Template: codec.CloseSession, SessionID: 1})
}

func TestEventsOfUnknownSessionsAreLogged(t *testing.T) {
	f := newFake(t)
	f.lead()
	f.event(message{Template: codec.SessionOpenEvent, SessionID: 1})
	f.event(message{Template: codec.SessionCloseEvent, SessionID: 8})
	f.say(9, "hello")
	f.expect("9 says hello")
	for _, words := range []string{"opens session 1 twice", "closes session 8", "message of session 9"} {
		f.expectLogged(words)
	}
}

func TestRunEndsWithTheCause(t *testing.T) {
	failure := errors.New("out of paper")
	for name, c := range map[string]struct {
		cause func(*fake)
		is    error
		words string
	}{
		"handler's error": {func(f *fake) {
			f.onMessage(func(*Cluster, *Session, []byte) error { return failure })
			f.say(1, "")
		}, failure, "at position 192 of the log"},
		"panic": {func(f *fake) {
			f.onMessage(func(*Cluster, *Session, []byte) error { panic("out of ink") })
			f.say(1, "")
		}, nil, "at position 192 of the log: panic: out of ink\ngoroutine"},
		"request outside an event": {func(f *fake) {
			f.onMessage(func(c *Cluster, _ *Session, _ []byte) error {
				f.svc.set(func() { f.svc.onRole = func() error { c.CancelTimer(1); return nil } })
				return nil
			})
			f.say(1, "")
			f.announce(Follower)
		}, errNotInEvent, ""},
		"context":                  {func(f *fake) { f.stop() }, context.Canceled, ""},
		"consensus module died":    {func(f *fake) { f.client.Close() }, ErrConsensusLost, ""},
		"consensus module failing": {func(f *fake) { f.command(message{Template: codec.ServiceTerminationPosition}) }, ErrConsensusLost, ""},
		"consensus module died with requests waiting": {func(f *fake) {
			f.onMessage(func(c *Cluster, _ *Session, _ []byte) error {
				for c.Send(nil) == nil {
					continue
				}
				return nil
			})
			f.say(1, "")
			f.request()
			f.client.Close()
		}, ErrConsensusLost, ""},
		"driver died":   {func(f *fake) { f.driver.Kill() }, aeron.ErrDriverLost, ""},
		"other version": {func(f *fake) { f.event(message{Template: codec.NewLeadershipTermEvent, AppVersion: 2 << 16}) }, nil, "2.0.0, and the service 0.0.1"},
		"damaged event": {func(f *fake) {
			f.write((&message{Template: codec.TimerEvent}).Append(nil)[:12])
			f.commit.Set(f.position)
		}, codec.ErrTruncated, "at position 192"},
		"gap between logs": {func(f *fake) {
			f.log.Close()
			f.position += 64
			f.announce(Follower)
		}, nil, "starts at position 192, but the service has reached 128"},
		"log ends before the shutdown": {func(f *fake) {
			f.log.Close()
			f.command(message{Template: codec.ServiceTerminationPosition, Position: 1024})
		}, nil, "this node's log ended at 128"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFake(t)
			f.lead()
			c.cause(f)
			err := f.expectEnd(c.words)
			if c.is != nil && !errors.Is(err, c.is) {
				t.Errorf("Run returns %v, want %v", err, c.is)
			}
			mark := must(os.ReadFile(filepath.Join(f.cfg.Dir, "cluster-mark-service-0.dat")))(t)
			if _, cause, _ := strings.Cut(err.Error(), ": "); strings.Contains(string(mark), cause) == errors.Is(err, ErrConsensusLost) {
				t.Error("the mark file should have every error but the loss of the consensus module")
			}
		})
	}
}

func TestStartIgnoresAConsensusModuleThatIsNotWaiting(t *testing.T) {
	f := newFake(t)
	must(f.driver.Client().AddCounter(f.ctx, counters.TypeClusterCommitPosition, []byte{3}, "of a killed module"))(t)
	f.cfg.StartTimeout = 20 * time.Millisecond
	f.run()
	_ = f.expectEnd("waited 20ms for the consensus module of cluster 3")

	f.cfg.StartTimeout = 0
	client := f.lead()
	f.say(1, "hello")
	f.expectReply(client, "hello")
}

func TestMarkFileDescribesTheServiceAndKeepsASecondOut(t *testing.T) {
	f := newFake(t)
	f.cfg.ServiceID = 1
	f.lead()
	mark := must(os.ReadFile(filepath.Join(f.cfg.Dir, "cluster-mark-service-1.dat")))(t)
	for offset, want := range map[int]int{0: 200<<16 | 128, 8: 3 << 8, 12: 2, 52: 104, 56: 105, 64: 2, 68: 1, 72: 8192, 80: 3, 136: len(f.driver.Dir())} {
		if got := binary.LittleEndian.Uint32(mark[offset:]); int(got) != want {
			t.Errorf("offset %d holds %d, want %d", offset, got, want)
		}
	}
	if err := Run(f.ctx, f.svc, f.cfg); !errors.Is(err, markfile.ErrActive) {
		t.Errorf("a second service gives %v", err)
	}
}

func TestLongWaitsAreLogged(t *testing.T) {
	usual := longWait
	longWait = 5 * time.Millisecond
	t.Cleanup(func() { longWait = usual })
	f := newFake(t)
	f.run()
	f.expectLogged("the consensus module of cluster 3 to start")
	f.launch()
	f.ack(0)
	f.join(Follower)
	f.onMessage(func(*Cluster, *Session, []byte) error { <-f.ctx.Done(); return nil })
	f.say(1, "")
	f.expectLogged("the service's handler to return")
}

func TestBadConfigIsRefused(t *testing.T) {
	for want, cfg := range map[string]Config{
		"ServiceID is 10": {ServiceID: 10},
		"negative":        {ReplyTimeout: -1},
		"UseInvoker":      {Driver: aeron.Config{UseInvoker: true}},
		"aeron:tcp":       {SnapshotChannel: "aeron:tcp"},
	} {
		if err := Run(t.Context(), &recorder{}, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q in it", cfg, err, want)
		}
	}
}

func TestDeadlinesRoundUpAndNeverOverflow(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 6_007_008, time.UTC)
	for unit, want := range map[timeUnit]time.Duration{milliseconds: 992_992, microseconds: 992, nanoseconds: 0} {
		if late := unit.toTime(unit.fromTime(at)).Sub(at); late != want {
			t.Errorf("unit %d: a timer is %v late, want %v", unit, late, want)
		}
		if past, far := unit.fromTime(time.Time{}), unit.fromTime(time.Unix(1<<60, 999_999_999)); past != 0 || far < 1<<62 || far == math.MaxInt64 {
			t.Errorf("unit %d: the extremes are %d and %d", unit, past, far)
		}
	}
}

func FuzzDecodeRecovery(f *testing.F) {
	f.Add([]byte(strings.Repeat("\xff", aeron.MaxCounterKeyLength)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var key [aeron.MaxCounterKeyLength]byte
		copy(key[:], data)
		if r := decodeRecovery(&key); len(r.snapshots) > maxServices {
			t.Fatalf("%d snapshots", len(r.snapshots))
		}
	})
}
