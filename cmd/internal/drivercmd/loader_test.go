package drivercmd

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/aeron/aeron/internal/settings"
)

func load(t *testing.T, text string) (l *Loader, warnings string, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "driver.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var warn strings.Builder
	l = NewLoader(settings.Config{}, &warn)
	err = l.File(t.Context(), path)
	return l, warn.String(), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "aeron.threading.mode=SHARED\naeron.term.buffer.length=64k\naeron.dir=C:\\temp\\new\naeron.driver.resolver.bootstrap.neighbor=a:1,b:2\n"
	want := settings.Config{ThreadingMode: settings.Shared, TermLength: 65536, Dir: `C:\temp\new`, ResolverBootstrap: []string{"a:1", "b:2"}}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":            clean,
		"BOM":              "\ufeff" + clean,
		"UTF-16":           utf16,
		"CRLF":             replace("\n", "\r\n"),
		"CR":               replace("\n", "\r"),
		"no final newline": strings.TrimSpace(clean),
		"spaces":           replace("\n", " \t\n  ", "=", " = "),
		"colons":           replace("=", ": "),
		"case":             replace("SHARED", "shared", "64k", "64KiB", "aeron.term", "Aeron.Term"),
		"variables":        replace("aeron.threading.mode", "AERON_THREADING_MODE"),
		"quotes":           replace("SHARED", `"SHARED"`),
		"Java's escapes":   replace(`C:\temp\new`, `C\:\\temp\\n\u0065w`),
		"continued":        replace("a:1,", "a:1, \\\r\n    "),
		"comments":         "# caf\xe9\n! ${no.such}\n\n" + clean,
		"others' keys":     clean + "aeron.archive.dir=/a\naeron.client.name=a\nlog4j.level=${x}\n",
		"unset again":      "aeron.mtu.length=8k\n" + clean + "AERON_MTU_LENGTH=\n",
	} {
		if l, warnings, err := load(t, text); err != nil || warnings != "" || !reflect.DeepEqual(l.Config, want) {
			t.Errorf("%s: %v %s\n%+v", name, err, warnings, l.Config)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{
		"aeron.term.buffer.length=100k":       `driver.properties: aeron.term.buffer.length is "100k", but takes a size from 64k`,
		"aeron.publication.linger.timeout=1m": `is "1m", but takes a duration`,
		"aeron.mtu.length=8k # jumbo":         `is "8k # jumbo"`,
		"aeron.dir.delete.on.start=ture":      "true or false",
		"aeron.print.configuration=ture":      "true or false",
		"aeron.dir=a\\u001bb":                 "control characters",
		"export AERON_DIR=/a":                 "for a shell",
		"a\x00e\x00r\x00":                     "not text",
		strings.Repeat("#\n", maxFileLength):  "longer than 1 MiB",
	} {
		if _, _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
	if err := NewLoader(settings.Config{}, io.Discard).File(t.Context(), "no-such.properties"); err == nil || !strings.Contains(err.Error(), "no-such.properties") {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestMisspeltKeysAreReported(t *testing.T) {
	for _, key := range []string{"aeron.term.buffer.lenght", "term.buffer.length", "aeorn.term.buffer.length"} {
		_, warnings, err := load(t, key+"=64k")
		if want := fmt.Sprintf("%q; the nearest is aeron.term.buffer.length\n", key); err != nil || !strings.HasSuffix(warnings, want) {
			t.Errorf("got %q, %v; want %q", warnings, err, want)
		}
	}
}

func TestEnvironment(t *testing.T) {
	var warn strings.Builder
	l := NewLoader(settings.Upstream(), &warn)
	l.Notes = io.Discard
	err := l.Environment([]string{
		"PATH=/bin", "AERON_HOME=/opt/aeron", "AERON_EVENT_LOG_DISABLE=", "AERON_NATIVE_RESOURCE_AGENT_IDLE_STRATEGY=yield",
		"AERON_MULTICAST_FLOWCONTROL_SUPPLIER=aeron_tagged_flow_control_strategy_supplier", "AERON_DRIVER_TIMEOUT=2500",
		"AERON_DRIVER_NAME_RESOLVER_THRESHOLD=7", "AERON_PUBLICATION_LINGER_TIMEOUT=0", "AERON_PRINT_CONFIGURATION=true\r",
		"AERON_SENDER_IDLE_STRATEGY=org.agrona.concurrent.BusySpinIdleStrategy", "AERON_MTU_LENGHT=8k",
		"AERON_UDP_CHANNEL_INCOMING_INTERCEPTORS=loss", "AERON_UDP_CHANNEL_TRANSPORT_BINDINGS_LOSS_ARGS=rate=1.0E-4|seed=-3|recv-msg-mask=0x4c",
	})
	if err != nil {
		t.Fatal(err)
	}
	r, err := settings.Resolve(l.Config)
	if err != nil {
		t.Fatal(err)
	}
	if r.MulticastFlowControl != "tagged" || r.DriverTimeout != 2500*time.Millisecond || r.ResolverThreshold != 7 || r.PublicationLinger != 0 ||
		!l.Print || r.SenderIdle.Name != "spin" || *r.RandomLoss != (settings.RandomLoss{Rate: 1e-4, Seed: -3, TypeMask: 0x4c}) {
		t.Errorf("%+v", r)
	}
	if want := "environment: ignoring the unknown setting \"AERON_MTU_LENGHT\"; the nearest is AERON_MTU_LENGTH\n"; warn.String() != want {
		t.Errorf("warnings: %q", warn.String())
	}
}

func TestWrittenSettingsReadBackFromAURL(t *testing.T) {
	first, _, _ := load(t, `aeron.dir=\\\\host\share`+"\naeron.sender.wildcard.port.range=20000-20010\naeron.socket.so_sndbuf=0")
	var text, again strings.Builder
	if err := first.Write(&text); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ok" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, text.String())
	}))
	defer server.Close()

	second := NewLoader(settings.Upstream(), t.Output())
	if err := second.File(t.Context(), server.URL+"/missing"); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("a missing URL gave %v", err)
	}
	if err := second.File(t.Context(), server.URL+"/ok"); err != nil {
		t.Fatal(err)
	}
	second.sources = first.sources
	if err := second.Write(&again); err != nil || again.String() != text.String() || second.Config.Dir != `\\host\share` {
		t.Errorf("%v\n%s\nbecame\n%s", err, &text, &again)
	}
}
