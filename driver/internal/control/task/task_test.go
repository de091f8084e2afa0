package task

import (
	"strings"
	"testing"
)

func TestTasksWaitOnlyForWhatTheyDependOn(t *testing.T) {
	var (
		s     Scheduler
		gate  Gate
		open  bool
		ended []string
	)
	a, b := []Key{{Name: "a"}}, []Key{{Name: "b"}}
	submit := func(name string, order Dependencies, gated bool) {
		s.Submit(order, func(t *Task) error {
			if gated && !open {
				return gate.Wait(t)
			}
			t.Defer(func() { ended = append(ended, name) })
			return nil
		}, func(error) {})
	}
	expect := func(want string, pending int) {
		t.Helper()
		if s.Run(); strings.Join(ended, " ") != want || s.Pending() != pending {
			t.Fatalf("%q have ended and %d are pending, want %q and %d", ended, s.Pending(), want, pending)
		}
	}
	submit("slow", Dependencies{Holds: a}, true)
	submit("follower", Dependencies{After: a, Holds: b}, false)
	submit("holder", Dependencies{Holds: append(a, a...)}, false)
	submit("indirect", Dependencies{After: b}, false)
	submit("free", Dependencies{}, false)
	gate.Open()
	expect("free", 4)
	open = true
	gate.Open()
	expect("free slow follower holder indirect", 0)
	if len(s.holder) > 0 {
		t.Fatalf("%v are still held", s.holder)
	}
}
