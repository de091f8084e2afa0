package main

import (
	"bytes"
	"testing"

	"github.com/aeron/aeron/cluster/service"
)

func TestStoreAppliesARepeatOnceEvenAfterASnapshot(t *testing.T) {
	s, session := newStore(), &service.Session{}
	for _, step := range [][2]string{
		{"1 put colour light blue", "1 ok"},
		{"2 get colour", "2 light blue"},
		{"3 delete colour", "3 ok"},
		{"3 delete colour", "3 ok"},
		{"4 delete colour", "4 not found"},
		{"5 get", `5 cannot understand "get": try help`},
	} {
		var snapshot bytes.Buffer
		if err := s.WriteSnapshot(&snapshot); err != nil {
			t.Fatal(err)
		}
		s = newStore()
		if err := s.ReadSnapshot(&snapshot); err != nil {
			t.Fatal(err)
		}
		if err := s.OnMessage(nil, session, []byte(step[0])); err != nil || s.Last[session.ID()] != step[1] {
			t.Fatalf("%q is answered %q, %v; want %q", step[0], s.Last[session.ID()], err, step[1])
		}
	}
}
