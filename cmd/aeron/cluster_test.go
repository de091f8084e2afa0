package main

import (
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/counters"
)

func TestClusterAndDoctorShowANode(t *testing.T) {
	t.Parallel()
	s, _ := launchSite(t, driver.Config{})
	s.shows(nil, "cluster", "no consensus module")
	s.shows(nil, "cluster --json", `"nodes":[]`)

	module := s.client("consensus")
	add := func(owner *aeron.Client, typeID int32, value int64, key ...byte) *aeron.Counter {
		c, err := owner.AddCounter(t.Context(), typeID, key, "")
		s.check(err)
		c.Set(value)
		return c
	}
	state := add(module, counters.TypeClusterState, 0, 3)
	s.shows(nil, "doctor", "cluster 3 is starting", "service.count")

	state.Set(1)
	add(module, counters.TypeClusterRole, 2, 3)
	add(module, counters.TypeClusterTerm, 5, 3)
	add(module, counters.TypeClusterTerm, 99, 4) // of another cluster
	add(module, counters.TypeClusterCommitPosition, 4096, 3)
	election := add(module, counters.TypeClusterElectionState, 1, 3)
	serviceErrors := add(s.client("ledger"), counters.TypeClusterServiceErrors, 0, 3, 0, 0, 0, 1)
	s.shows(nil, "cluster", "3  leader     5      4,096  active  canvass", "3        1       0  ledger")
	s.shows(nil, "doctor", "is in an election: canvass")

	election.Set(17)
	var report clusterReport
	s.decode(&report, "cluster")
	if n := report.Nodes[0]; len(report.Nodes) != 1 || !n.Serving() || n.Role != "leader" || n.Term != 5 || n.CommitPosition != 4096 || n.Services[0].ID != 1 {
		t.Fatalf("got %+v", report.Nodes)
	}
	s.shows(nil, "doctor", "ok       cluster      cluster 3: leader in term 5, committed to 4096\n")
	serviceErrors.Set(2)
	s.shows(nil, "doctor", "errors and warnings logged: 2")
	state.Set(2)
	s.shows(nil, "doctor", "is suspended", "resume")
}
