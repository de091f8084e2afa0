//go:build unix

package link

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aeron/aeron/internal/bell"
)

func TestEitherSideSeesTheOtherGo(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	if err := os.MkdirAll(filepath.Join(dir, bell.DirName), 0o700); err != nil {
		t.Fatal(err)
	}
	linked, unlinked := make(chan Peer, 2), make(chan Peer, 2)
	server, err := Listen(ServerConfig{
		Dir: dir, Perm: 0o600, StartTime: 5,
		Linked: func(p Peer) { linked <- p }, Unlinked: func(p Peer) { unlinked <- p },
	})
	if err != nil {
		t.Fatal(err)
	}
	var conns []*Conn
	for i, hello := range []Hello{{1, 100, true}, {2, 200, false}} {
		conn, err := Dial(t.Context(), dir, hello)
		slot := bell.FirstClient + bell.Slot(2*i)
		if err != nil || conn.Welcome != (Welcome{slot, 5}) || len(linked) != 1 || <-linked != (Peer{hello, slot}) {
			t.Fatal(conn, err)
		}
		defer conn.Close()
		conns = append(conns, conn)
	}
	if conns[0].Close(); (<-unlinked).ClientID != 1 {
		t.Fatal("the wrong client was unlinked")
	}
	if err := server.Close(); err != nil {
		t.Fatal(err)
	}
	conns[1].Wait()
	if _, err := Dial(t.Context(), dir, Hello{}); err == nil || errors.Is(err, os.ErrNotExist) {
		t.Fatalf("a dead driver's socket gave %v", err)
	}
}

func FuzzGreeting(f *testing.F) {
	f.Add([]byte("lnk2\x01\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x01"))
	f.Add([]byte("lnk0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		hello, err := receive[Hello](bytes.NewReader(data))
		if valid := len(data) >= 21 && string(data[:4]) == "lnk2"; valid != (err == nil) {
			t.Fatal(hello, err)
		}
	})
}
