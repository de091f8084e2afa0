package cnc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/errlog"
	"github.com/aeron/aeron/internal/shm"
)

var (
	upstreamDefaults = Params{1<<20 + 768, 1<<20 + 128, 8 << 20, 4 << 20, 4096, 10 * time.Second, time.Second, 0o600}
	tiny             = Params{1024 + 768, 1024 + 128, 64 * 128, 1024, 4096, time.Second, time.Second, 0o600}
)

func create(t testing.TB, dir string, p Params) *Owned {
	t.Helper()
	o, err := Create(dir, p, 1000)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = o.Mapping.Unmap() })
	return o
}

func TestCreateThenOpen(t *testing.T) {
	dir := t.TempDir()
	if _, err := Open(dir, false); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("before Create: %v", err)
	}
	o := create(t, dir, upstreamDefaults)
	if _, err := Open(dir, false); !errors.Is(err, ErrNotReady) {
		t.Fatalf("before Ready: %v", err)
	}
	o.Ready(2000)
	f, err := Open(dir, true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Mapping.Unmap() })

	b := f.Mapping.Bytes()
	for i, want := range []int32{0x200, 1049344, 1048704, 33554432, 8388608, 4194304} {
		if got := b.Int32(4 * i); got != want {
			t.Errorf("header at %d holds %d, want %d", 4*i, got, want)
		}
	}
	mapped, _ := f.Counters.SystemValue(counters.BytesMapped)
	if len(b) != 48238592 || mapped != 48238592 || b.Int64(35652608+35*128) != mapped {
		t.Errorf("%d bytes, %d counted", len(b), mapped)
	}
	if f.ClientLiveness != 10*time.Second || f.StartMs != 1000 || f.Heartbeat() != 2000 || f.PID != int64(os.Getpid()) || !f.Native() {
		t.Errorf("liveness %v, start %d, heartbeat %d, pid %d", f.ClientLiveness, f.StartMs, f.Heartbeat(), f.PID)
	}

	o.RecordError(3000, "oops")
	if entries, _ := errlog.Read(f.ErrorLog); len(entries) != 1 || o.System[counters.Errors].Get() != 1 {
		t.Errorf("errors %v", entries)
	}

	if err := f.Terminate([]byte("token")); err != nil {
		t.Fatal(err)
	}
	var got command.Command
	_, _ = o.ToDriver.Read(func(typeID int32, p []byte) { got, _ = command.Decode(typeID, p) }, 1)
	if got.Type != command.TerminateDriver || string(got.Token) != "token" || got.ClientID != 1 {
		t.Errorf("the driver read %+v", got)
	}
}

func TestBadParamsLeaveNoFile(t *testing.T) {
	for _, change := range []func(*Params){
		func(p *Params) { p.ToDriverLength = 4096 },
		func(p *Params) { p.ToClientsLength = 4096 },
		func(p *Params) { p.CounterValuesLength = 1024 },
		func(p *Params) { p.CounterValuesLength = 500 << 20 },
		func(p *Params) { p.ErrorLogLength = -1 },
	} {
		dir, p := t.TempDir(), tiny
		change(&p)
		_, err := Create(dir, p, 0)
		if left, _ := os.ReadDir(dir); err == nil || len(left) != 0 {
			t.Errorf("%+v: %v, leaving %v", p, err, left)
		}
	}
}

func TestOpenNamesTheDamage(t *testing.T) {
	for want, damage := range map[string]func(shm.Buffer){
		"version 1.2.0":  func(b shm.Buffer) { b.PutInt32(0, 0x010200) },
		"version 0.1.0":  func(b shm.Buffer) { b.PutInt32(0, 0x0100) },
		"power of two":   func(b shm.Buffer) { b.PutInt32(4, 1000) },
		"positive":       func(b shm.Buffer) { b.PutInt32(12, -8) },
		"sections need":  func(b shm.Buffer) { b.PutInt32(20, 1<<30) },
		"do not form a ": func(b shm.Buffer) { b.PutInt32(12, 512) },
	} {
		dir := t.TempDir()
		o := create(t, dir, tiny)
		o.Ready(1)
		damage(o.Mapping.Bytes())
		if _, err := Open(dir, false); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestDefaultDir(t *testing.T) {
	t.Setenv("USER", "ada")
	t.Setenv("AERON_DIR", "")
	if got := DefaultDir(); filepath.Base(got) != "aeron-ada" {
		t.Errorf("by default: %s", got)
	}
	t.Setenv("AERON_DIR", "elsewhere")
	if got := DefaultDir(); got != "elsewhere" {
		t.Errorf("with AERON_DIR: %s", got)
	}
}

func FuzzParse(f *testing.F) {
	o := create(f, f.TempDir(), tiny)
	o.Ready(1)
	good := o.Mapping.Bytes()
	f.Add([]byte(good[:headerLength]), uint16(len(good)))
	f.Fuzz(func(_ *testing.T, header []byte, length uint16) {
		b := shm.Heap(int(length) + 1)
		copy(b, good)
		copy(b, header)
		file, err := parse(b)
		if err != nil {
			return
		}
		file.Heartbeat()
		_ = file.Terminate(nil)
		_, _ = errlog.Read(file.ErrorLog)
		for id := range file.Counters.All() {
			file.Counters.Describe(id)
		}
	})
}
