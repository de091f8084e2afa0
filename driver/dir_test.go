package driver_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/shm"
)

func TestSecondDriverHarmsNothing(t *testing.T) {
	first, ctx := launch(t, driver.Config{}), patient(t)
	client := connect(t, first)
	pub := must(client.AddPublication(ctx, "aeron:ipc", 1))
	if _, err := driver.Launch(ctx, driver.Config{Dir: first.Dir(), DeleteDirOnStart: true}); !errors.Is(err, driver.ErrDirInUse) {
		t.Fatalf("the second driver gave %v", err)
	}
	relay(t, pub, "hello", must(connect(t, first).AddSubscription(ctx, "aeron:ipc", 1)))
}

func TestSuccessorOfAKilledDriverSavesItsErrors(t *testing.T) {
	first, ctx := launch(t, driver.Config{LookupHost: new(hosts).lookup}), patient(t)
	client := connect(t, first)
	must(client.AddPublication(ctx, "aeron:ipc", 1))
	if _, err := client.AddSubscription(ctx, "aeron:udp?endpoint=nowhere:1", 1); err == nil {
		t.Fatal("an unknown host was accepted")
	}
	check(t, first.Abort())
	// It would outlast the test if it waited for the heartbeat to age.
	second := launch(t, driver.Config{Dir: first.Dir(), DriverTimeout: time.Hour})
	if logs := must(os.ReadDir(filepath.Join(second.Dir(), "publications"))); len(logs) > 0 {
		t.Errorf("%d old logs are left", len(logs))
	}
	saved := must(filepath.Glob(first.Dir() + "-*-error.log"))
	if len(saved) != 1 || !strings.Contains(string(must(os.ReadFile(saved[0]))), "nowhere") {
		t.Errorf("the saved errors are %v", saved)
	}
}

func TestOtherFilesSurvive(t *testing.T) {
	dir := scratch(t)
	others := []string{"notes.txt", "publications/thesis.logbuffer", "images/1.png", "bells/7"}
	for _, name := range others {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	check(t, launch(t, driver.Config{Dir: dir, DeleteDirOnStart: true, DeleteDirOnShutdown: true}).Close())
	for _, name := range others {
		if text := must(os.ReadFile(filepath.Join(dir, name))); string(text) != name {
			t.Errorf("%s holds %q", name, text)
		}
	}
	if left := must(os.ReadDir(dir)); len(left) != len(others) {
		t.Errorf("the directory holds %v", left)
	}
}

// upstreamFile makes a cnc.dat like that of a driver which is not ours.
func upstreamFile(t *testing.T, dir string) *cnc.File {
	check(t, launch(t, driver.Config{Dir: dir}).Close())
	file := must(cnc.Open(dir, true))
	t.Cleanup(func() { check(t, file.Mapping.Unmap()) })
	const upstreamHeader, header = 52, 128
	clear(file.Mapping.Bytes()[upstreamHeader:header])
	if file.Native() {
		t.Fatal("the file still looks like ours")
	}
	return file
}

func TestUpstreamDriverIsJudgedByItsHeartbeat(t *testing.T) {
	dir, ctx := scratch(t), patient(t)
	file := upstreamFile(t, dir)
	file.ToDriver.SetHeartbeat(time.Now().UnixMilli())
	result := make(chan error, 1)
	go func() {
		_, err := driver.Launch(ctx, driver.Config{Dir: dir, DriverTimeout: time.Hour})
		result <- err
	}()
	eventually(t, "the refusal", func() bool {
		file.ToDriver.SetHeartbeat(time.Now().UnixMilli())
		return len(result) > 0
	})
	if err := <-result; !errors.Is(err, driver.ErrDirInUse) || file.Mapping.Replaced() {
		t.Fatalf("beside a live driver, Launch returned %v", err)
	}
	launch(t, driver.Config{Dir: dir, DriverTimeout: 100 * time.Millisecond})
}

func TestSuccessorWaitsForADriverThatIsDeletingItsFiles(t *testing.T) {
	dir := scratch(t)
	lock := must(shm.Lock(filepath.Join(dir, "driver.lock"), 0o600))
	defer time.AfterFunc(100*time.Millisecond, func() {
		if runtime.GOOS != "windows" { // which cannot remove an open file
			_, _ = os.Remove(lock.Name()), os.Remove(dir)
		}
		lock.Close()
	}).Stop()
	launch(t, driver.Config{Dir: dir, DriverTimeout: time.Hour})
}
