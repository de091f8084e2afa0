//go:build !(amd64 || arm64 || loong64 || mips64le || ppc64le || riscv64)

package shm

// Aeron's shared memory holds little-endian 64-bit words, which are read and written in place. On any
// other processor this line stops the build, and the compiler prints its text.
var _ int = "Aeron needs a 64-bit, little-endian processor, such as amd64 or arm64"
