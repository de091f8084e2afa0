package server_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server"
	"github.com/aeron/aeron/internal/counters"
)

// rawClient speaks the protocol itself, and reads responses only when it is told to.
type rawClient struct {
	w         *world
	requests  *aeron.ExclusivePublication
	responses *aeron.Subscription
	session   int64
	lastID    int64
}

// rawConnect sends a request to connect, whose correlation id is 1.
func (w *world) rawConnect(template codec.Template, version int32) *rawClient {
	w.Helper()
	channel := fmt.Sprint(ipc, "|session-id=", rand.Int32())
	c := &rawClient{w: w, lastID: 100}
	c.responses = must(w.aeron.AddSubscription(w.ctx, channel, 20))(w)
	c.requests = must(w.aeron.AddExclusivePublication(w.ctx, ipc, 10))(w)
	c.send(codec.Request{Template: template, CorrelationID: 1, Version: version, Channel: channel, StreamID: 20, ClientInfo: "raw\x1b[2J"})
	return c
}

func (w *world) rawLogin() *rawClient {
	w.Helper()
	c := w.rawConnect(codec.AuthConnect, codec.ProtocolVersion)
	c.session = c.answer(1).Result
	return c
}

func (c *rawClient) send(r codec.Request) {
	c.w.Helper()
	r.ControlSessionID = c.session
	must(c.requests.Send(c.w.ctx, r.Append(nil)))(c.w)
}

func (c *rawClient) next() codec.Response {
	c.w.Helper()
	var m aeron.Message
	c.w.ok(c.responses.Receive(c.w.ctx, &m))
	return must(codec.DecodeResponse(m.Data))(c.w)
}

// answer skips to the control response that has a correlation id.
func (c *rawClient) answer(id int64) codec.Response {
	c.w.Helper()
	for {
		if r := c.next(); r.Template == codec.ControlResponse && r.CorrelationID == id {
			return r
		}
	}
}

func (c *rawClient) ask(r codec.Request) codec.Response {
	c.w.Helper()
	c.lastID++
	r.CorrelationID = c.lastID
	c.send(r)
	return c.answer(c.lastID)
}

func (w *world) awaitOneSession() {
	w.Helper()
	w.eventually("only the world's own session is left", func() bool { return w.counter(counters.TypeArchiveSessions) == 1 })
}

func TestSessionLife(t *testing.T) {
	w := newWorld(t, server.Config{PingInterval: 5 * time.Millisecond})
	old := w.rawConnect(codec.Connect, 1<<16)
	old.session = old.answer(1).Result
	equal(w, "the repeated answer", old.answer(1).Result, old.session)
	old.send(codec.Request{Template: codec.KeepAlive})
	w.eventually("a ping comes", func() bool { return old.next().Template == codec.Ping })
	old.send(codec.Request{Template: codec.CloseSession})
	w.awaitOneSession()

	wrong := w.rawConnect(codec.AuthConnect, 2<<16)
	equal(w, "the refusal", wrong.answer(1).Text, "invalid client version 2.0.0, archive is 1.12.0")
	w.ok(wrong.requests.Close())
	w.awaitOneSession()

	deaf := w.rawLogin()
	for counter := range w.aeron.Counters(counters.TypeArchiveSessionInfo) {
		if value, _ := counter.Get(); value == deaf.session {
			equal(w, "the label", strings.HasPrefix(must(counter.Label())(w), "control-session: raw?[2J sourceIdentity=aeron:ipc"), true)
		}
	}
	w.ok(deaf.responses.Close())
	w.awaitOneSession()
}

func TestRequestsSentBeforeLeavingAreCarriedOut(t *testing.T) {
	w := newWorld(t, server.Config{})
	s := w.record(ipc)
	c := w.rawLogin()
	c.send(codec.Request{Template: codec.StopRecordingSubscription, ID: s.subscription})
	w.ok(errors.Join(c.requests.Close(), c.responses.Close()))
	w.signal(archive.SignalStop)
}

func TestAClientThatNeverReadsIsDropped(t *testing.T) {
	w := newWorld(t, server.Config{})
	c := w.rawLogin()
	// Each refusal repeats the channel, so the responses soon pass their limit.
	request := (&codec.Request{Template: codec.StopRecording, ControlSessionID: c.session, Channel: "aeron:ipc?alias=" + strings.Repeat("x", 4000)}).Append(nil)
	for w.counter(counters.TypeArchiveSessions) == 2 && w.ctx.Err() == nil {
		if _, err := c.requests.Offer(request); err != nil {
			time.Sleep(10 * time.Microsecond)
		}
	}
	w.awaitOneSession()
	w.recorded(ipc, 1)
}

func TestASessionIsBoundToItsStream(t *testing.T) {
	w := newWorld(t, server.Config{})
	w.recorded(ipc, 1)
	owner, other := w.rawLogin(), w.rawLogin()
	token := owner.ask(codec.Request{Template: codec.ReplayToken}).Result
	own := other.session
	other.session = owner.session
	other.send(codec.Request{Template: codec.PurgeRecording})
	other.send(codec.Request{Template: codec.Replay, Position: -1, Length: -1, Token: token + 1, Channel: ipc})
	other.send(codec.Request{Template: codec.CloseSession})
	other.session = own
	other.ask(codec.Request{Template: codec.ArchiveID})
	equal(w, "the owner's answer", owner.ask(codec.Request{Template: codec.StopPosition}).Result, frame)
	equal(w, "warnings", w.counter(counters.TypeArchiveErrors), 3)
}

func TestAwaitPosition(t *testing.T) {
	w := newWorld(t, server.Config{})
	s := w.record(ipc)
	c := w.rawLogin()
	equal(w, "the announcement", c.ask(codec.Request{Template: codec.ArchiveID}).Text, codec.HasAwaitPosition)
	await := codec.Request{Template: codec.AwaitPosition, CorrelationID: 2, Position: frame, Length: 1, SessionID: s.SessionID()}
	equal(w, "after the time limit", c.ask(await).Result, 0)
	await.Length = patience.Milliseconds()
	c.send(await)
	equal(w, "another request meanwhile", c.ask(codec.Request{Template: codec.RecordingPosition}).Result, 0)
	w.send(s, 1)
	equal(w, "once it is recorded", c.answer(2).Result, frame)
	await.Position++
	c.send(await)
	w.end(s)
	equal(w, "once it has stopped", c.answer(2).Result, -1)
}

func TestAuthenticateAndAuthorize(t *testing.T) {
	t.Parallel()
	stuck := make(chan struct{})
	w := prepareWorld(t, aerontest.Start(t), server.Config{
		Authenticate: func(ctx context.Context, login *server.Login) (string, error) {
			switch name := string(login.Credentials); name {
			case "reader":
				return name, nil
			case "admin":
				if answer, err := login.Challenge(ctx, []byte("password?")); err == nil && string(answer) == "secret" && login.Local {
					return name, nil
				}
			case "":
				close(stuck)
				<-ctx.Done()
			}
			return "", errors.New("a reason that the client must not learn")
		},
		Authorize: func(principal string, action server.Action) error {
			if principal != "admin" && action.Kind != server.ActionQuery && action.Kind != server.ActionReplay {
				return fmt.Errorf("%s may not %s recording %d", principal, action.Kind, action.RecordingID)
			}
			return nil
		},
	})
	w.launch()
	w.rawConnect(codec.AuthConnect, codec.ProtocolVersion)
	within(w, stuck)

	login := func(name, password string) (*session, error) {
		return w.connectVia(w.aeron, archive.Config{Credentials: []byte(name), OnChallenge: func(_ context.Context, challenge []byte) ([]byte, error) {
			return []byte(strings.Replace(string(challenge), "password?", password, 1)), nil
		}})
	}
	for _, name := range []string{"stranger", "admin"} {
		_, err := login(name, "guess")
		w.fails(err, archive.CodeAuthenticationRejected)
		equal(w, "the reason is kept from the client", strings.Contains(err.Error(), "reason"), false)
	}
	w.session = must(login("admin", "secret"))(w)
	id := w.recorded(ipc, 2)
	w.session = must(login("reader", ""))(w)
	w.fails(errOf(w.archive.PurgeRecording(w.ctx, id)), archive.CodeUnauthorized, "reader may not manage recording 0")
	w.expectRecording(id, 0, 2*frame)
}

func TestOnlyLocalClientsByDefault(t *testing.T) {
	w := newWorld(t, server.Config{})
	equal(w, "the control channel", w.server.ControlChannel(), "")
	_, listening := w.aeron.FindCounter(counters.TypeReceiveChannel, nil)
	equal(w, "the driver has a socket", listening, false)
}

func TestRemoteClientOverSecureChannels(t *testing.T) {
	t.Parallel()
	peers := make(chan string, 10)
	w := startWorld(t, aerontest.StartSecure(t, "archive-host"), server.Config{
		ControlChannel: "aeron:udp?endpoint=127.0.0.1:0",
		Authenticate: func(_ context.Context, login *server.Login) (string, error) {
			if !login.Local {
				peers <- login.PeerName
			}
			return "", nil
		},
	})
	id := w.recorded(ipc, 100)
	remote := aerontest.StartSecure(t, "client-host").Client()
	byResponse := "aeron:udp?control-mode=response|control=" + aerontest.FreeAddress(t)
	for _, channel := range []string{"aeron:udp?endpoint=127.0.0.1:0", byResponse} {
		w.session = must(w.connectVia(remote, archive.Config{RequestChannel: w.server.ControlChannel(), ResponseChannel: channel}))(w)
		equal(w, "the peer", within(w, peers), "client-host")
		w.expectAll(w.replay(archive.ReplayConfig{RecordingID: id, Channel: channel}), 0, 100*frame)
	}
	for _, control := range []string{ipc, w.server.ControlChannel()} {
		w.fails(errOf(w.archive.StartReplay(w.ctx, archive.ReplayConfig{Channel: control, StreamID: 10})), archive.CodeUnauthorized)
		w.fails(errOf(w.archive.StartRecording(w.ctx, archive.Source{Channel: control, StreamID: 10, Remote: true})), archive.CodeUnauthorized)
	}
}

// FuzzRequests sends a running archive requests that are damaged, or well formed but absurd.
// It is an archive's job to use the channels that it is given, so only IPC is let through.
func FuzzRequests(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	number := func() int64 {
		return []int64{0, 0, 0, 1, -1, -2, frame, segment, 33, 1<<63 - 1, -1 << 63, 1<<31 - 1}[random.IntN(12)]
	}
	for template := range codec.Template(110) {
		header := []byte{200, 0, byte(template), 0, 101, 0, 13, 0}
		if _, err := codec.DecodeRequest(append(header, make([]byte, 300)...)); err != nil {
			continue
		}
		for range 4 {
			r := codec.Request{
				Template: template, RecordingID: number(), DestinationID: number(), ID: number(), Position: number(), Length: number(), Token: number(),
				StreamID: int32(number()), LimitCounterID: int32(number()), FileIOMaxLength: int32(number()), Skip: int32(number()), Count: int32(number()),
				Channel: []string{ipc, "", "aeron:ipc?linger=x", "aeron:ipc?session-id=tag:1|control-mode=response"}[random.IntN(4)],
			}
			encoded := r.Append(nil)
			f.Add(encoded)
			f.Add(encoded[:random.IntN(len(encoded))])
		}
	}
	w := startWorld(f, aerontest.Start(f), server.Config{MaxReplays: 4, MaxRecordings: 4})
	w.recorded(ipc, 100)
	c := w.rawLogin()
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := codec.DecodeRequest(data)
		named := strings.ToLower(r.Channel + r.ReplicationChannel + r.SourceResponseChannel + r.LiveDestination)
		if len(data) > 4096 || strings.Contains(named, "udp") || r.Template == codec.CloseSession {
			return
		}
		if err == nil {
			r.ControlSessionID, r.CorrelationID = c.session, 2
			data = r.Append(nil)
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		c.w = &world{TB: t, ctx: ctx}
		must(c.requests.Send(ctx, data))(c.w)
		equal(c.w, "the archive's id", c.ask(codec.Request{Template: codec.ArchiveID}).Result, w.server.ID())
	})
}
