package shm

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func TestMappingsShareTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	made := must(Create(path, 3<<20, 0o660))(t)
	defer func() { _ = made.Unmap() }()
	made.Bytes().StoreInt64(8, 42)
	if err := made.Reserve(0, 4<<20); err != nil {
		t.Fatal(err)
	}
	made.Touch(100, 4<<20)
	opened := must(Open(path, false))(t)
	defer func() { _ = opened.Unmap() }()
	if got := opened.Bytes().LoadInt64(8); got != 42 || len(opened.Bytes()) != 3<<20 || opened.Replaced() {
		t.Fatalf("read %d from %d bytes", got, len(opened.Bytes()))
	}
	if _, err := Create(path, 1, 0o600); !errors.Is(err, fs.ErrExist) {
		t.Fatal(err)
	}
	if runtime.GOOS == "windows" {
		return // it has no modes, and cannot swap a mapping or delete its file
	}
	if mode := must(os.Stat(path))(t).Mode(); mode != 0o660 {
		t.Fatalf("the umask made the mode %v", mode)
	}

	if err := made.Retire(); err != nil {
		t.Fatal(err)
	}
	if old := made.Bytes().AddInt64(8, 1); old != 0 || opened.Bytes().LoadInt64(8) != 42 {
		t.Fatal("a retired mapping still reaches the file")
	}
	if err := os.Remove(path); err != nil || !opened.Replaced() {
		t.Fatal("the file's removal was not noticed", err)
	}
}

func TestLockExcludesUntilClosed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	held := must(Lock(path, 0o600))(t)
	if _, err := Lock(path, 0o600); !errors.Is(err, ErrLocked) {
		t.Fatal(err)
	}
	held.Close()
	must(Lock(path, 0o600))(t).Close()
}

func TestFreeSpace(t *testing.T) {
	if free, total, err := FreeSpace(t.TempDir()); err != nil || free <= 0 || free > total {
		t.Fatal(free, total, err)
	}
}

func TestWordsAreBoundsChecked(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Fatal("a word that ends outside its buffer was read")
		}
	}()
	Heap(12).LoadInt64(8)
}
