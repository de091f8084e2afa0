package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/monitor"
)

func (s site) startTail(out io.Writer, args ...string) *job {
	s.Helper()
	j := s.start(nil, out, append([]string{"tail"}, args...)...)
	s.awaits(&j.stderr, "following")
	return j
}

func (s site) send(p *aeron.Publication, message string) {
	s.Helper()
	_, err := p.Send(s.Context(), []byte(message))
	s.check(err)
}

// consume reads a subscription in the background until the test ends.
func (s site) consume(sub *aeron.Subscription) {
	go func() {
		for range sub.Messages(s.Context()) {
		}
	}()
}

func testTail(s site) {
	long := strings.Repeat("é", 1500)
	for i, c := range []struct {
		format, prefix string
		udp            bool
		want           []string
	}{
		{"text", "", false, []string{`a\x1b[2J\u009b\n` + "\n" + long + "\n" + `\xff` + "\n"}},
		{"hex", "", true, []string{"8 bytes\n00000000  61 1b 5b 32 4a c2 9b 0a", "3000 bytes"}},
		{"json", "aeron-spy:", true, []string{`"text":"a\u001b[2J\u009b\n"`, long, `"base64":"/w=="`}},
	} {
		stream, channel := int32(90+i), "aeron:ipc?term-length=64k"
		if c.udp {
			_, address := s.listen("reader", stream)
			channel = "aeron:udp?term-length=64k|endpoint=" + address
		} else {
			s.subscribe("reader", channel, stream)
		}
		var out transcript
		j := s.startTail(&out, "--stream", itoa(90+i), "--count=3", "--format", c.format, "--channel", c.prefix+channel)
		p := s.publish("writer", channel+"|init-term-id=7|term-id=12|term-offset=64", stream)
		for _, message := range []string{"a\x1b[2J\u009b\n", long, "\xff"} {
			s.send(p, message)
		}
		if j.wait() != 0 || !containsAll(out.String(), c.want...) || strings.ContainsAny(out.String(), "\x1b\u009b") ||
			strings.Contains(j.stderr.String(), "skipped") {
			s.Errorf("%s: %q\n%v", c.format, &out, &j.stderr)
		}
	}
}

// Under a flood that keeps lapping it, a follower gives whole messages, and accounts for every other byte.
func testTailOfAFlood(s site) {
	for i, prefix := range []string{"", "", "aeron-spy:"} {
		stream, channel := int32(95+i), "aeron:ipc?term-length=64k"
		count := 20_000
		if i == 0 {
			s.consume(s.subscribe("reader", channel, stream))
		} else {
			sub, address := s.listen("reader", stream)
			channel, count = "aeron:udp?term-length=64k|endpoint="+address, 300
			s.consume(sub)
		}
		follower, err := monitor.New(s.dir).Follow(prefix+channel, stream)
		s.check(err)
		p, err := s.client("writer").AddExclusivePublication(s.Context(), channel, stream)
		s.check(err)
		sent := make(chan error, 1)
		go func() {
			var err error
			for n := 0; n < count && err == nil; n++ {
				length := 1 + n*37%4000
				_, err = p.Send(s.Context(), bytes.Repeat([]byte{byte(length%255 + 1)}, length))
			}
			sent <- err
		}()
		var position int64
		check := func(m monitor.Message) {
			// Besides a message there are its headers, and perhaps the padding that ends a term.
			if extra := m.Position - position - m.Skipped - int64(len(m.Data)); extra < 0 || extra > 4400 {
				s.Fatalf("%s: %d bytes before %d are not accounted for", prefix+channel, extra, m.Position)
			}
			if position = m.Position; bytes.Count(m.Data, []byte{byte(len(m.Data)%255 + 1)}) != len(m.Data) {
				s.Fatalf("%s: the message that ends at %d is torn", prefix+channel, m.Position)
			}
		}
		ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
		for (len(sent) == 0 || position < p.Position()) && ctx.Err() == nil {
			n, err := follower.Poll(check)
			if s.check(err); n == 0 {
				pause(ctx, tailPeriod/10)
			}
		}
		s.check(ctx.Err())
		cancel()
		s.check(<-sent)
		s.check(follower.Close())
	}
}

func TestTailConnectsNobodyAndReportsASessionThatItMissed(t *testing.T) {
	s, d := launchSite(t, driver.Config{})
	follower, err := monitor.New(s.dir).Follow("aeron:ipc", 1)
	s.check(err)
	defer follower.Close()
	j := s.startTail(io.Discard, "--stream=1")
	p := s.publish("writer", "aeron:ipc", 1)
	if _, err := p.Offer(nil); err != aeron.ErrNotConnected {
		t.Fatalf("with only tail: %v", err)
	}
	s.consume(s.subscribe("reader", "aeron:ipc", 1))
	s.send(p, "brief")
	s.check(p.Close())
	s.until("the log has gone", func() bool { return len(s.streams()) == 0 })
	var got []monitor.Message
	_, err = follower.Poll(func(m monitor.Message) { got = append(got, m) })
	if s.check(err); len(got) != 1 || got[0].Skipped != 64 || got[0].SessionID != p.SessionID() {
		t.Errorf("got %+v", got)
	}
	if d.Kill(); j.wait() != exitNoDriver {
		t.Errorf("without its driver, tail gave %d: %s", j.wait(), &j.stderr)
	}
}

func TestTailSkipsWhileItsOutputIsBlocked(t *testing.T) {
	s, _ := launchSite(t, driver.Config{})
	s.consume(s.subscribe("reader", "aeron:ipc", 1))
	blocked, stdout := io.Pipe()
	defer blocked.Close()
	j, p := s.startTail(stdout, "--stream=1"), s.publish("writer", "aeron:ipc", 1)
	const sent, frameLength = 2000, 1024
	for range sent {
		s.send(p, strings.Repeat("x", frameLength-aeron.HeaderLength))
	}
	var shown transcript
	go io.Copy(&shown, blocked) //nolint:errcheck // it ends with the pipe
	s.until(&j.stderr, func() bool {
		skipped := 0
		for line := range strings.Lines(j.stderr.String()) {
			var n int
			_, _ = fmt.Sscanf(line, "aeron tail: skipped %d bytes", &n) // other lines leave it 0
			skipped += n
		}
		return skipped > 0 && skipped/frameLength+strings.Count(shown.String(), "\n") == sent
	})
	if j.interrupt(); j.wait() != 0 {
		t.Error(&j.stderr)
	}
}
