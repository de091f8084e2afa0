package main

import (
	"encoding/gob"
	"fmt"
	"io"
	"strings"

	"github.com/aeron/aeron/cluster/service"
)

// store is the replicated service. A request is a number and a command, and its reply is that number and the answer.
type store struct {
	Values map[string]string
	// Last holds the latest reply of each session. A client repeats a request after a change of
	// leader, and must then get the same answer without the command taking effect twice.
	Last map[int64]string
}

var _ service.SessionHandler = (*store)(nil)

func newStore() *store { return &store{Values: map[string]string{}, Last: map[int64]string{}} }

func (s *store) OnMessage(_ *service.Cluster, session *service.Session, msg []byte) error {
	number, command, _ := strings.Cut(string(msg), " ")
	reply := s.Last[session.ID()]
	if !strings.HasPrefix(reply, number+" ") {
		reply = number + " " + s.execute(command)
		s.Last[session.ID()] = reply
	}
	session.Reply([]byte(reply))
	return nil
}

// execute answers a bad command too, because an error would stop every node.
func (s *store) execute(command string) string {
	verb, rest, _ := strings.Cut(command, " ")
	key, value, _ := strings.Cut(strings.TrimSpace(rest), " ")
	old, found := s.Values[key]
	switch {
	case key == "" || verb != "put" && (value != "" || verb != "get" && verb != "delete"):
		return fmt.Sprintf("cannot understand %.40q: try help", command)
	case verb == "put":
		s.Values[key] = value
		return "ok"
	case !found:
		return "not found"
	case verb == "delete":
		delete(s.Values, key)
		return "ok"
	}
	return old
}

func (s *store) OnSessionOpen(*service.Cluster, *service.Session) error { return nil }

func (s *store) OnSessionClose(_ *service.Cluster, session *service.Session, _ service.CloseReason) error {
	delete(s.Last, session.ID())
	return nil
}

func (s *store) WriteSnapshot(w io.Writer) error { return gob.NewEncoder(w).Encode(s) }
func (s *store) ReadSnapshot(r io.Reader) error  { return gob.NewDecoder(r).Decode(s) }
