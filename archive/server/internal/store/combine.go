package store

import (
	"hash/crc32"
	"sync"
)

// The CRC of two runs of bytes together follows from the CRC of each and the length of the second, as in zlib's crc32_combine.
// So many frames can be checked by one long CRC, which is several times as fast as a short one for each.

// maxShift is the longest length that has a table.
const maxShift = 1 << 10

// shiftTable advances a CRC-32C over a fixed number of zero bytes. That is linear, so each byte of the CRC is looked up alone.
type shiftTable [4][256]uint32

// shiftTables has a table for each length of frame, from one header to maxShift.
type shiftTables [maxShift / frameAlignment]shiftTable

var castagnoliShifts = sync.OnceValue(func() *shiftTables {
	tables, zeros := new(shiftTables), make([]byte, frameAlignment)
	for i := range 4 {
		for b := range 256 {
			crc := uint32(b) << (8 * i)
			for t := range tables {
				crc = ^crc32.Update(^crc, castagnoli, zeros)
				tables[t][i][b] = crc
			}
		}
	}
	return tables
})

func (t *shiftTable) shift(crc uint32) uint32 {
	return t[0][byte(crc)] ^ t[1][byte(crc>>8)] ^ t[2][byte(crc>>16)] ^ t[3][crc>>24]
}

// combine returns the CRC-32C of some bytes and then a frame, given the CRC of each and the frame's space.
func (t *shiftTables) combine(before, frame uint32, space int) uint32 {
	for ; space > maxShift; space -= maxShift {
		before = t[len(t)-1].shift(before)
	}
	return t[uint(space-1)/frameAlignment%uint(len(t))].shift(before) ^ frame
}
