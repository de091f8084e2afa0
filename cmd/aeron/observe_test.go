package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/driver/settings"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/monitor"
)

// The reporting commands give the same answers about either driver. Each case has stream ids of its own.
func observeSuite(t *testing.T, dir string) {
	for name, test := range map[string]func(site){
		"stat": testStat, "errors": testErrors, "loss": testLoss, "slow subscriber": testSlowSubscriber,
		"slow subscriber over UDP": testSlowOverUDP, "rate": testRate, "unconnected": testUnconnected,
		"inspect": testInspect, "tail": testTail, "tail of a flood": testTailOfAFlood, "metrics": testMetrics,
	} {
		t.Run(name, func(t *testing.T) { test(site{t, dir}) })
	}
}

func TestObserveOurDriver(t *testing.T) {
	s, _ := launchSite(t, driver.Config{RandomLoss: &settings.RandomLoss{Rate: 0.1, Seed: 1, TypeMask: 1 << 1}, Interceptors: []string{"loss"}})
	observeSuite(t, s.dir)
}

func TestObserveJavaDriver(t *testing.T) {
	d := testenv.JavaDriver(t, "aeron.term.buffer.length=64k", "aeron.ipc.term.buffer.length=64k",
		"aeron.driver.termination.validator=io.aeron.driver.DefaultAllowTerminationValidator",
		"aeron.ReceiveChannelEndpoint.supplier=io.aeron.driver.ext.DebugReceiveChannelEndpointSupplier",
		"aeron.debug.receive.data.loss.rate=0.1")
	observeSuite(t, d.Dir)
	if o := (site{t, d.Dir}).run("stop", "--timeout=1m"); o.code != 0 {
		t.Error(&o)
	}
}

func testStat(s site) {
	c, err := s.client("app").AddCounter(s.Context(), 1001, nil, "orders \x1b[31m")
	s.check(err)
	c.Set(1234567)
	s.publish("app", "aeron:ipc", 10)
	s.shows(nil, "stat", "driver running", "Bytes sent", "1,234,567  orders \\x1b[31m", "client-heartbeat")
	for filter, want := range map[string]int{"--stream=010": 2, "--stream=10 --type=PUB-LMT": 1, "--type=1001 --nonzero": 1, "--label=bytes --stream=9": 0} {
		var r statReport
		if s.decode(&r, strings.Fields("stat "+filter)...); len(r.Counters) != want || r.Counters == nil {
			s.Errorf("%s: %+v", filter, r.Counters)
		}
	}
}

func testErrors(s site) {
	taken, err := net.ListenPacket("udp4", "127.0.0.1:0")
	s.check(err)
	defer taken.Close()
	if _, err := s.client("app").AddSubscription(s.Context(), "aeron:udp?endpoint="+taken.LocalAddr().String(), 20); err == nil {
		s.Fatal("bound a port that is taken")
	}
	s.shows(nil, "errors --since=10m --match=ALREADY", "once, at ", "in use", "distinct errors: 1")
	s.shows(nil, "errors --json --match=absent", `"errors":[]`)
	s.shows(nil, "doctor", "warning  errors", "run aeron errors")
}

func testLoss(s site) {
	sub, address := s.listen("reader", 30)
	p := s.publish("writer", "aeron:udp?endpoint="+address, 30)
	s.shows(func() {
		fill(p)
		_, err := sub.Poll(discard, 1000)
		s.check(err)
	}, "loss --stream=30", "GAPS", "127.0.0.1:", fmt.Sprint(p.SessionID()))
	s.shows(nil, "loss --stream=31", "no loss")
}

func testSlowSubscriber(s site) {
	fast := s.subscribe("fast", "aeron:ipc", 40)
	s.subscribe("slow", "aeron:ipc?alias=spelled-differently", 40)
	p := s.publish("writer", "aeron:ipc", 40)
	held := fmt.Sprintf("held back by slow (pid %d)", os.Getpid())
	s.shows(func() {
		fill(p)
		_, err := fast.Poll(discard, 1000)
		s.check(err)
	}, "streams --stream=40 --sample=0 -v", held, "32.0 KiB behind", ", 0 B behind")
	s.shows(nil, "doctor", held)
}

func testSlowOverUDP(s site) {
	_, address := s.listen("slow", 50)
	p := s.publish("writer", "aeron:udp?alias=out|endpoint="+address, 50)
	s.shows(func() { fill(p) }, "streams --stream=50 --sample=0", "held back by slow (pid")
	if streams := s.streams("--stream=50"); len(streams) != 1 || len(streams[0].Images) != 1 {
		s.Errorf("the publication and its image are not one stream: %+v", streams)
	}
}

func testRate(s site) {
	sub, p := s.subscribe("reader", "aeron:ipc", 60), s.publish("writer", "aeron:ipc", 60)
	var out transcript
	j := s.start(nil, &out, "streams", "--stream=60", "--watch", "--interval=10ms", "--sample=0", "--json")
	s.until(&out, func() bool {
		fill(p)
		_, err := sub.Poll(discard, 1000)
		s.check(err)
		return regexp.MustCompile(`"rate":[1-9]`).MatchString(out.String())
	})
	if j.interrupt(); j.wait() != 0 {
		s.Error(&j.stderr)
	}
}

func testUnconnected(s site) {
	deaf, err := net.ListenPacket("udp4", "127.0.0.1:0")
	s.check(err)
	defer deaf.Close()
	s.publish("lonely", "aeron:ipc", 70)
	s.publish("lonely", "aeron:udp?endpoint="+deaf.LocalAddr().String(), 71)
	if o := s.shows(nil, "doctor", "not connected: no subscriber", "remedy: subscribe", "no receiver answers the setup", "firewall"); o.code != exitFailure {
		s.Error(&o)
	}
	s.shows(nil, "streams --stream=70 --sample=0", "unconnected: no subscriber")
}

func testInspect(s site) {
	s.subscribe("reader", "aeron:ipc", 80)
	p := s.publish("writer", "aeron:ipc", 80)
	for _, message := range []string{"one\x1b", strings.Repeat("x", 2000)} {
		_, err := p.Send(s.Context(), []byte(message))
		s.check(err)
	}
	file := s.streams("--stream=80")[0].Publisher.LogFile
	o := s.run("inspect", file, "--bytes=4")
	if !containsAll(o.stdout, "stream id          80", "term length        65536", `length=36 reserved=0 whole "one\x1b"`, `first "xxxx"`, `last "xxxx"`) {
		s.Error(&o)
	}
	var log monitor.LogFile
	if s.decode(&log, "inspect", file, "--metadata"); log.Position != p.Position() || log.SessionID != p.SessionID() {
		s.Errorf("%+v", log)
	}
	if o := s.run("inspect", filepath.Join(s.dir, "loss-report.dat")); o.code != exitFailure || !strings.Contains(o.stderr, "not an Aeron log") {
		s.Error(&o)
	}
}

// scraper returns a function that fetches the metrics that j serves.
func (s site) scraper(j *job) func() string {
	s.awaits(&j.stderr, "/metrics\n")
	url := regexp.MustCompile(`http://\S+`).FindString(j.stderr.String())
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return func() string {
		response, err := client.Get(url)
		s.check(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		s.check(err)
		return string(body)
	}
}

func testMetrics(s site) {
	s.subscribe("a \"slow\"\none\xff", "aeron:ipc", 100)
	p := s.publish("writer", "aeron:ipc", 100)
	_, err := s.client("app").AddCounter(s.Context(), 1002, nil, "jobs")
	s.check(err)
	scrape := s.scraper(s.start(nil, io.Discard, "metrics", "--listen=127.0.0.1:0"))
	var text transcript
	s.until(&text, func() bool {
		fill(p)
		text.buf.Reset()
		text.buf.WriteString(scrape())
		return regexp.MustCompile(`aeron_stream_back_pressured{.*stream_id="100"} 1`).MatchString(text.String()) &&
			containsAll(text.String(), "aeron_up 1", "aeron_sent_bytes_total", `client="a \"slow\"\none`+"\uFFFD", `label="jobs",type_id="1002"} 0`)
	})
	testenv.Programs(s, "promtool")
	lint := exec.CommandContext(s.Context(), "promtool", "check", "metrics")
	lint.Stdin = &text.buf
	if out, err := lint.CombinedOutput(); err != nil {
		s.Errorf("promtool: %v\n%s", err, out)
	}
}

func TestRemoteReceiverIsNamedByAddress(t *testing.T) {
	here, _ := launchSite(t, driver.Config{})
	there, _ := launchSite(t, driver.Config{})
	_, address := there.listen("slow", 1)
	p := here.publish("writer", "aeron:udp?endpoint="+address, 1)
	here.shows(func() { fill(p) }, "streams --sample=0", "writer (pid", "held back by receiver "+address)
	there.shows(nil, "streams --sample=0 -v", "remote", "held back by slow", "subscriber slow (pid")
}

func TestDoctorGivesOurDriversReasons(t *testing.T) {
	s, _ := launchSite(t, driver.Config{})
	if o := s.run("doctor"); o.code != 0 || !containsAll(o.stdout, "is running in", "MiB are free") {
		t.Error(&o)
	}
	p := s.publish("writer", "aeron:udp?control=127.0.0.1:0|control-mode=dynamic|fc=min,g:/2", 1)
	s.until("the port is bound", func() bool { return len(p.LocalAddresses()) > 0 })
	s.subscribe("first of two", "aeron:udp?endpoint=127.0.0.1:0|control="+p.LocalAddresses()[0], 1)

	sub := s.subscribe("picky", "aeron:ipc", 2)
	s.publish("writer", "aeron:ipc", 2)
	s.until("an image", sub.IsConnected)
	for image := range sub.Images() {
		s.check(image.Reject(t.Context(), "wrong schema"))
	}
	s.shows(nil, "doctor", "fewer receivers than its minimum", "a subscriber rejected the stream")
	s.shows(nil, "errors", "wrong schema")
}

func TestObserversNeedADriver(t *testing.T) {
	s := site{t, filepath.Join(t.TempDir(), "driver")}
	for _, command := range []string{"stat", "errors", "loss", "streams", "doctor", "stop"} {
		if o := s.run(command); o.code != exitNoDriver || !strings.Contains(o.stderr, "no driver is running in "+s.dir) {
			t.Errorf("%s without a driver: %v", command, &o)
		}
	}
}

func TestObserversFollowARestart(t *testing.T) {
	s, d := launchSite(t, driver.Config{})
	d.Stop()
	var watched transcript
	s.start(nil, &watched, "stat", "--watch", "--interval=10ms", "--type=1001")
	scrape := s.scraper(s.start(nil, io.Discard, "metrics", "--listen=127.0.0.1:0"))
	for _, life := range []string{"first life", "second life"} {
		if got := scrape(); !strings.HasSuffix(got, "\naeron_up 0\n") {
			t.Fatalf("before the %s: %s", life, got)
		}
		d.Restart()
		_, err := s.client("app").AddCounter(t.Context(), 1001, nil, life)
		s.check(err)
		s.awaits(&watched, life)
		if got := scrape(); !containsAll(got, "aeron_up 1", life) {
			t.Fatalf("in the %s: %s", life, got)
		}
		d.Kill()
		if o := s.run("doctor"); o.code != exitNoDriver || !containsAll(o.stdout, "died without shutting down", "stale") {
			t.Errorf("after a crash: %v", &o)
		}
	}
}

func TestStopShowsItsToken(t *testing.T) {
	s, _ := launchSite(t, driver.Config{Terminate: func(token []byte) bool { return string(token) == "please" }})
	if o := s.run("stop", "--timeout=50ms"); o.code != exitFailure || !strings.Contains(o.stderr, "validator") || s.run("stat").code != 0 {
		t.Errorf("without the token: %v", &o)
	}
	if o := s.run("stop", "--token=please", "--timeout=1m"); o.code != 0 {
		t.Fatalf("with the token: %v", &o)
	}
	next, err := driver.Launch(t.Context(), driver.Config{Dir: s.dir})
	s.check(err)
	s.check(next.Close())
}

func TestObserversRefuseBadUsage(t *testing.T) {
	s := site{t, t.TempDir()}
	for command, want := range map[string]string{
		"strems":                                       "streams",
		"stat extra":                                   "extra",
		"stat --stream=ten":                            "--stream",
		"stat --session=4294967296":                    "out of range",
		"stat --type=subpos":                           "sub-pos",
		"loss --watch --interval=0":                    "positive",
		"errors --since=10":                            "unit",
		"tail --stream=1 --format=xml":                 "text, hex or json",
		"tail --stream=1 --channel=aeron:udp://host:1": "endpoint=",
		"inspect":                                      "1 arg",
		"top":                                          "terminal",
		"metrics --listen=9464":                        "host:port",
	} {
		if o := s.run(strings.Fields(command)...); o.code != exitUsage || o.stdout != "" || !strings.Contains(o.stderr, want) {
			t.Errorf("%s: %v", command, &o)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range newRootCommand().Commands() {
		if !strings.Contains(cmd.Example, "aeron "+cmd.Name()) {
			t.Errorf("%s has none", cmd.Name())
		}
	}
	var out strings.Builder
	if run(t.Context(), []string{"__complete", "stat", "--type", ""}, nil, &out, io.Discard); !strings.Contains(out.String(), "sub-pos\n") {
		t.Errorf("completions: %s", &out)
	}
}
