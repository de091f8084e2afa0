package markfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/shm"
)

var header = []byte{128, 0, 200, 0, 110, 0, 2, 0}

func create(t *testing.T, path string) *File {
	t.Helper()
	f, err := Create(path, header, 3)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestSuccessorWaitsOnlyForALiveProcessAndSavesItsErrors(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "mark.dat")
	first := create(t, path)
	first.Record("the disk is full")
	if _, err := Create(path, header, 3); !errors.Is(err, ErrActive) {
		t.Fatalf("a second start gives %v", err)
	}
	first.lock.Close() // as when its process is killed
	defer first.Close()
	create(t, path).Close()

	saved, _ := filepath.Glob(filepath.Join(dir, "mark-*-error.log"))
	if len(saved) != 1 {
		t.Fatalf("errors were saved in %v", saved)
	}
	if text, _ := os.ReadFile(saved[0]); !strings.Contains(string(text), "the disk is full") {
		t.Errorf("saved %q", text)
	}
	now, _ := os.ReadFile(path)
	if b := shm.Buffer(now); b.Int32(offVersion) != 3 || b.Int64(offActivity) != -1 || b.Int32(HeaderLength) != 0 {
		t.Errorf("a closed file starts %x, with errors %x", b[:40], b[HeaderLength:][:8])
	}
}

func TestUpstreamsProcessIsJudgedByItsActivityTime(t *testing.T) {
	old, now := shm.Heap(HeaderLength), time.Now()
	copy(old, header)
	old.PutInt64(offStart, 1)
	old.PutInt64(offActivity, now.UnixMilli())
	if err := checkStopped(old, now.Add(9*time.Second)); !errors.Is(err, ErrActive) {
		t.Errorf("after 9 s: %v", err)
	}
	if err := checkStopped(old, now.Add(11*time.Second)); err != nil {
		t.Errorf("after 11 s: %v", err)
	}
}

func TestErrorsThatCannotBeSavedStayInTheLog(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("x", 250)) // the text file's name would be too long
	first := create(t, path)
	first.Record("the disk is full")
	first.Close()
	create(t, path).Close()
	if entries, err := ReadErrors(path); err != nil || len(entries) != 1 || entries[0].Text != "the disk is full" {
		t.Fatalf("got %v, %v", entries, err)
	}
}
