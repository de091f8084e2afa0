package main

import (
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

const longestMessage = 8 << 10 // of the 64 KiB terms that launchSite gives

func TestPubAndSubCarryTheirInput(t *testing.T) {
	noise := make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(noise)
	var framed []byte
	for _, n := range []int{0, 1, 1376, 1377, longestMessage, 0} {
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(n)), noise[:n]...)
	}
	lines := "\ufeffone\r\n\n \x00\xff \n" + strings.Repeat("x", longestMessage) + "\n"
	many := strings.Repeat("a line among many\n", 30_000)

	for name, c := range map[string]struct {
		in        io.Reader
		want      string
		both, sub string
	}{
		"lines":            {strings.NewReader(lines), lines, "", "--count=4"},
		"a byte at a time": {iotest.OneByteReader(strings.NewReader(lines)), lines, "", "--until-end"},
		"no final newline": {iotest.DataErrReader(strings.NewReader("a\nb")), "a\nb\n", "--stream=010", "--count=2 --stream=10"},
		"nothing":          {strings.NewReader(""), "", "", "--until-end"},
		"many terms":       {strings.NewReader(many), many, "", "--count=30000"},
		"UDP":              {strings.NewReader(many), many, "--channel=" + aerontest.UDPChannel(t), "--until-end"},
		"binary":           {strings.NewReader(string(noise)), string(noise), "--binary", "--until-end"},
		"framed":           {iotest.HalfReader(strings.NewReader(string(framed))), string(framed), "--framed", "--count=6"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := launchSite(t, driver.Config{})
			var out transcript
			sub := s.start(nil, &out, strings.Fields("sub "+c.both+" "+c.sub)...)
			pub := s.start(c.in, io.Discard, strings.Fields("pub "+c.both)...)
			if pub.wait() != 0 {
				t.Fatalf("pub: %s", &pub.stderr)
			}
			if sub.wait() != 0 || out.String() != c.want {
				t.Errorf("sub wrote %d bytes, want %d: %s", len(out.String()), len(c.want), &sub.stderr)
			}
		})
	}
}

func TestSubWritesWithoutDelayAndSeesALostPublisher(t *testing.T) {
	s, d := launchSite(t, driver.Config{})
	var out transcript
	sub := s.start(nil, &out, "sub", "--until-end")
	pub, err := d.Client().AddExclusivePublication(t.Context(), "aeron:ipc", 1001)
	s.check(err)
	_, err = pub.Send(t.Context(), []byte("alone"))
	s.check(err)
	s.awaits(&out, "alone\n")
	s.check(pub.Revoke())
	if sub.wait() != exitFailure || !strings.Contains(sub.stderr.String(), "cut short") {
		t.Errorf("exit %d: %s", sub.wait(), &sub.stderr)
	}
}

func TestPubDeliversWhatComesBeforeBadInput(t *testing.T) {
	for want, c := range map[string]struct{ flag, in, out string }{
		"message 2: it is longer than 8192 bytes": {"--binary=false", "ok\n" + strings.Repeat("x", longestMessage+1) + "\nlater\n", "ok\n"},
		"message 1: it is longer than 8192 bytes": {"--framed", "text", ""},
		"message 2: the input ends in the middle": {"--framed", "\x00\x00\x00\x00\x00\x00\x00\x02x", "\x00\x00\x00\x00"},
	} {
		s, _ := launchSite(t, driver.Config{})
		var out transcript
		sub := s.start(nil, &out, "sub", "--until-end", c.flag)
		pub := s.start(strings.NewReader(c.in), io.Discard, "pub", c.flag)
		if pub.wait() != exitFailure || !strings.Contains(pub.stderr.String(), want) || sub.wait() != exitFailure || out.String() != c.out {
			t.Errorf("want %q; pub said %q and sub wrote %.40q", want, &pub.stderr, &out)
		}
	}
}

func TestPubEndsWhileItsInputIsSilent(t *testing.T) {
	s, d := launchSite(t, driver.Config{})
	var out transcript
	sub := s.start(nil, &out, "sub")
	start := func(text string) *job {
		in, feed := io.Pipe()
		t.Cleanup(func() { feed.Close() })
		pub := s.start(io.MultiReader(strings.NewReader(text), in), io.Discard, "pub")
		s.awaits(&out, text)
		return pub
	}
	interrupted, orphaned := start("one\n"), start("two\n")
	interrupted.interrupt()
	sub.interrupt()
	if interrupted.wait() != exitFailure || sub.wait() != 0 {
		t.Errorf("after an interrupt, pub gave %d and sub %d", interrupted.wait(), sub.wait())
	}
	d.Stop()
	if orphaned.wait() != exitNoDriver {
		t.Errorf("without its driver, pub gave %d: %s", orphaned.wait(), &orphaned.stderr)
	}
}

func TestClientCommandsNeedADriver(t *testing.T) {
	t.Parallel()
	s := site{t, filepath.Join(t.TempDir(), "driver")}
	jobs := map[string]*job{}
	for _, command := range []string{"pub", "sub", "tail", "bench"} {
		jobs[command] = s.start(strings.NewReader(""), io.Discard, command)
	}
	for command, j := range jobs {
		if j.wait() != exitNoDriver || !strings.Contains(j.stderr.String(), "no driver is running in "+s.dir) {
			t.Errorf("%s gave %d: %s", command, j.wait(), &j.stderr)
		}
	}
}

func TestVersionIsACommandAndAFlag(t *testing.T) {
	s := site{t, ""}
	if command, flag := s.run("version"), s.run("--version"); command != flag || !strings.Contains(flag.stdout, "compatible with Aeron 1.") {
		t.Errorf("the command gave %v, and the flag %v", &command, &flag)
	}
}

func TestRunCommandsRefuseMistakes(t *testing.T) {
	s, _ := launchSite(t, driver.Config{})
	for command, want := range map[string]struct {
		code int
		text string
	}{
		"pub --channel=aeron:ipc?term-lenght=64k": {exitUsage, "did you mean term-length?"},
		"sub --channel=aeron:udp://host:1":        {exitUsage, "aeron:udp?endpoint=host:1"},
		"sub --stream=2147483648":                 {exitUsage, "out of range"},
		"completion nope":                         {exitUsage, `"nope"`},
		"pub --channel=aeron:udp":                 {exitUsage, "must specify endpoint"},
		"sub --count=0":                           {exitUsage, "from 1 up"},
		"pub --binary --framed":                   {exitUsage, "binary"},
		"pub --timeout=20ms":                      {exitFailure, "aeron pub: gave up after 20ms: not connected: no subscriber"},
		"pub --timeout=-1s":                       {exitUsage, "--timeout is -1s"},
		"errors --since=-5m":                      {exitUsage, "without a minus sign"},
		"driver --term-buffer-length=100k":        {exitUsage, `--term-buffer-length: aeron.term.buffer.length is "100k"`},
		"driver --timer-interval=20s":             {exitUsage, "must be longer than aeron.timer.interval"},
		"driver --config=missing.properties":      {exitUsage, "missing.properties"},
		"driver":                                  {exitFailure, s.dir},
	} {
		if o := s.run(strings.Fields(command)...); o.code != want.code || !strings.Contains(o.stderr, want.text) {
			t.Errorf("%s: want %v, got %v", command, want, &o)
		}
	}
}

func TestDriverTakesFlagsOverEnvironmentOverFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "driver.properties")
	s := site{t, "flagged"}
	s.check(os.WriteFile(file, []byte("aeron.dir=filed\naeron.mtu.length=1k\naeron.ipc.mtu.length=1k\naeron.max.resend=3\naeron.mtu.lenght=5"), 0o600))
	t.Setenv("AERON_MTU_LENGTH", "2k")
	t.Setenv("AERON_IPC_MTU_LENGTH", "2k")
	o := s.run("driver", "--print", "--config", file, "--mtu-length", "4KiB", "--term-buffer-sparse-file", "--threading-mode=shared")
	if o.code != 0 || !strings.Contains(o.stderr, "the nearest is aeron.mtu.length") || !containsAll(o.stdout,
		"aeron.dir=flagged\n", "# from \"--mtu-length\"\naeron.mtu.length=4k\n", "# from \"environment\"\naeron.ipc.mtu.length=2k\n",
		"aeron.max.resend=3\n", "sparse.file=true\n", "mode=SHARED\n", "validator=allow\n", "aeron.term.buffer.length=4m\n") {
		t.Error(&o)
	}
}

func TestDriverDescribesEverySetting(t *testing.T) {
	o := site{t, ""}.run("driver", "--help-all")
	for _, s := range settings.All() {
		if !containsAll(o.stdout, "--"+s.Flag()+",", s.Help) {
			t.Errorf("%s is missing", s.Name)
		}
	}
}

func TestSubEscapesWhatATerminalWouldObey(t *testing.T) {
	var out strings.Builder
	if _, err := io.WriteString(escaper{&out}, "\x1b[2Jé\r\n"); err != nil || out.String() != `\x1b[2Jé\r`+"\n" {
		t.Errorf("wrote %q, %v", &out, err)
	}
}

func TestDriverDrainsAndExitsCleanly(t *testing.T) {
	s := site{t, filepath.Join(testenv.TempDir(t), "aeron")}
	var out transcript
	d := s.start(nil, &out, "driver", "--ipc-term-buffer-length=64k", "--drain-timeout=60s")
	s.awaits(&out, "driver ready in "+s.dir)
	sub, pub := s.subscribe("sub", "aeron:ipc", 1), s.publish("pub", "aeron:ipc", 1)
	_, err := pub.Send(t.Context(), []byte("last words"))
	s.check(err)
	s.until("the image", sub.IsConnected)
	d.interrupt()
	s.until("the message", func() bool { n, _ := sub.Poll(discard, 1); return n == 1 })
	if d.wait() != 0 || d.stderr.String() != "" {
		t.Errorf("exit %d: %s", d.wait(), &d.stderr)
	}
}
