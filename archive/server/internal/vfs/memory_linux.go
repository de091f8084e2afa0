package vfs

import "golang.org/x/sys/unix"

// Allocate returns memory for direct I/O, and the function that frees it. It asks for huge pages: a disk takes only so many
// pieces of memory in one request, which on small pages can cost most of its speed. Pages take room only once they are used.
func Allocate(length int) (memory []byte, free func()) {
	memory, err := unix.Mmap(-1, 0, length, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return make([]byte, length), func() {}
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only a hint
	return memory, func() { _ = unix.Munmap(memory) }
}
