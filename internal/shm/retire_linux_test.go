package shm

import (
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestRetireFreesMemoryUnderMlockall(t *testing.T) {
	const length = 48 << 20
	m := must(Create(filepath.Join(t.TempDir(), "log"), length, 0o600))(t)
	defer func() { _ = m.Unmap() }()
	if err := unix.Mlockall(unix.MCL_FUTURE); err != nil {
		t.Skip("cannot lock memory: ", err)
	}
	err := m.Retire()
	if unlockErr := unix.Munlockall(); err != nil || unlockErr != nil {
		t.Fatal(err, unlockErr)
	}
	pages, resident := make([]byte, length/os.Getpagesize()), 0
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&m.Bytes()[0])), length, uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		t.Fatal(errno)
	}
	for _, page := range pages {
		resident += int(page & 1)
	}
	if resident > 1 {
		t.Errorf("%d of %d pages are resident", resident, len(pages))
	}
	if old := m.Bytes().AddInt64(length-8, 1); old != 0 {
		t.Errorf("a late access read %d", old)
	}
}
