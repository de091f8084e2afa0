//go:build unix

package bell

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

func setUp(t *testing.T) (*Board, *Listener) {
	dir := t.TempDir()
	err := errors.Join(os.Mkdir(filepath.Join(dir, DirName), 0o700), Create(dir, Slots-1, 0o600), Create(dir, Slots-1, 0o600))
	board, openErr := Open(dir)
	listener, listenErr := Listen(dir, Slots-1)
	if err := errors.Join(err, openErr, listenErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(board.Close(), listener.Close()); err != nil {
			t.Error(err)
		}
	})
	return board, listener
}

func drain(l *Listener) (tokens []int64) {
	l.Drain(func(token int64) { tokens = append(tokens, token) })
	return tokens
}

func TestTokensArriveInOrder(t *testing.T) {
	board, listener := setUp(t)
	for _, slot := range []Slot{None, Conductor, Slots, Slots - 1} {
		board.Ring(slot, int64(slot))
	}
	board.Ring(Slots-1, Mail)
	board.Close()
	board.Ring(Slots-1, 99)
	if got := drain(listener); !slices.Equal(got, []int64{Slots - 1, Mail}) {
		t.Fatal(got)
	}
}

func TestFullBellNeverBlocksAndSaysSo(t *testing.T) {
	board, listener := setUp(t)
	for range 20_000 {
		board.Ring(Slots-1, 7)
	}
	if got := drain(listener); len(got) >= 20_000 || got[len(got)-1] != Overflow {
		t.Fatalf("%d tokens, the last %d", len(got), got[len(got)-1])
	}
}

func TestWaiterHearsEveryRing(t *testing.T) {
	board, listener := setUp(t)
	heard := make(chan int64, 1)
	waiter := listener.Waiter(func(token int64) { heard <- token })
	go func() {
		for waiter.Wait() == nil {
		}
	}()
	for token := range int64(1000) {
		if board.Ring(Slots-1, token); <-heard != token {
			t.Fatal("another token came")
		}
	}
}

func TestFirstRingAllocatesNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere the first ring of a slot allocates its name")
	}
	board, _ := setUp(t)
	if n := testing.AllocsPerRun(10, func() { board.Ring(1234, 1); board.Ring(Slots-1, 1) }); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}
