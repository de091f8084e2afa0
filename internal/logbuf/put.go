package logbuf

import "unsafe"

// longestShort is the length up to which inline moves are faster than a call of copy.
const longestShort = 256

// put copies src to dst. It inlines as [Writer.reserveQuickly] does.
func put(dst unsafe.Pointer, src []byte) {
	func() {
		from, n := unsafe.Pointer(unsafe.SliceData(src)), len(src)
		switch {
		case uint(n-8) <= 24:
			// Unlike wider moves, words can be fed from the stores that have just built the source.
			move[uint64](dst, from, 0)
			if n > 16 {
				move[uint64](dst, from, 8)
				move[uint64](dst, from, n-16)
			}
			move[uint64](dst, from, n-8)
		case n > longestShort:
			copy((*header)(dst).bytes(0, n), src)
		case n > 32:
			for i := 32; i < n; i += 32 {
				move[[16]byte](dst, from, i-32)
				move[[16]byte](dst, from, i-16)
			}
			move[[16]byte](dst, from, n-32)
			move[[16]byte](dst, from, n-16)
		case n >= 4:
			move[uint32](dst, from, 0)
			move[uint32](dst, from, n-4)
		case n > 0:
			move[byte](dst, from, 0)
			move[byte](dst, from, n>>1)
			move[byte](dst, from, n-1)
		}
	}()
}

func move[T any](dst, src unsafe.Pointer, offset int) {
	*(*T)(unsafe.Add(dst, offset)) = *(*T)(unsafe.Add(src, offset))
}
