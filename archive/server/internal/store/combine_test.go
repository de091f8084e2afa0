package store

import (
	"math/rand/v2"
	"testing"
)

func TestCombinedChecksumIsThatOfTheWhole(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random, data := rand.New(source), make([]byte, 2*MaxFrameLength)
	_, _ = source.Read(data)
	for space := frameAlignment; space <= MaxFrameLength; space += frameAlignment * (1 + space/4096) {
		before := random.IntN(MaxFrameLength)
		got := castagnoliShifts().combine(CRC32C.of(data[:before]), CRC32C.of(data[before:before+space]), space)
		if want := CRC32C.of(data[:before+space]); got != want {
			t.Fatalf("%d bytes and a frame of %d: got %#x, want %#x", before, space, got, want)
		}
	}
}
