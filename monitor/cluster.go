package monitor

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/aeron/aeron/internal/counters"
)

// ClusterNode is a member of an Aeron Cluster whose consensus module uses this driver.
type ClusterNode struct {
	ClusterID int32 `json:"cluster_id"`
	// Role is "leader", "follower" or "candidate".
	Role string `json:"role"`
	// State is "starting", "active", "suspended", "snapshot", "quitting", "terminating" or "closed".
	State string `json:"state"`
	// Election is the step that an election has reached, such as "canvass". It is empty while there is none.
	Election string `json:"election,omitempty"`
	// Term is the leadership term id, or -1 before the first.
	Term int64 `json:"term"`
	// CommitPosition is how much of the log the services may apply.
	CommitPosition int64 `json:"commit_position"`

	// These count from the start of the consensus module.
	Elections       int64 `json:"elections"`
	Snapshots       int64 `json:"snapshots"`
	TimedOutClients int64 `json:"timed_out_clients"`
	Errors          int64 `json:"errors"`

	Services []ClusterService `json:"services"`
}

// ClusterService is one of the services of a [ClusterNode].
type ClusterService struct {
	ID     int32  `json:"id"`
	Client Client `json:"client"`
	Errors int64  `json:"errors"`
}

// Serving reports whether the node has finished any election, and is applying the log.
func (n ClusterNode) Serving() bool { return n.State == "active" && n.Election == "" }

// The names of the values of upstream's counters.
var (
	clusterRoles  = []string{"follower", "candidate", "leader"}
	clusterStates = []string{"starting", "active", "suspended", "snapshot", "quitting", "terminating", "closed"}
	electionSteps = []string{
		"init", "canvass", "nominate", "candidate ballot", "follower ballot", "leader log replication", "leader replay", "leader init",
		"leader ready", "follower log replication", "follower replay", "follower catch-up init", "follower catch-up await",
		"follower catch-up", "follower log init", "follower log await", "follower ready", "",
	}
)

func valueName(names []string, value int64) string {
	if value < 0 || value >= int64(len(names)) {
		return strconv.FormatInt(value, 10)
	}
	return names[value]
}

// ClusterNodes returns the cluster nodes that use the driver, in order of cluster id.
func (m *Monitor) ClusterNodes() ([]ClusterNode, error) {
	list, err := m.Counters()
	if err != nil {
		return nil, err
	}
	return clusterNodesOf(list), nil
}

// ClusterNodes returns the cluster nodes that used the driver, in order of cluster id.
func (s *Snapshot) ClusterNodes() []ClusterNode { return clusterNodesOf(s.Counters) }

// clusterKey returns the cluster id and the service id in a counter's key.
func clusterKey(c *Counter) (clusterID, serviceID int32) {
	var key [8]byte
	copy(key[:], c.Key)
	return int32(binary.LittleEndian.Uint32(key[:])), int32(binary.LittleEndian.Uint32(key[4:]))
}

func clusterNodesOf(list []Counter) []ClusterNode {
	nodes := []ClusterNode{}
	for i := range list {
		if c := &list[i]; c.TypeID == counters.TypeClusterState {
			id, _ := clusterKey(c)
			nodes = append(nodes, clusterNode(id, list))
		}
	}
	slices.SortFunc(nodes, func(a, b ClusterNode) int { return cmp.Compare(a.ClusterID, b.ClusterID) })
	return nodes
}

func clusterNode(id int32, list []Counter) ClusterNode {
	// A module that is starting has yet to add some of its counters.
	n := ClusterNode{ClusterID: id, Role: clusterRoles[0], Election: electionSteps[0], Term: -1, Services: []ClusterService{}}
	numbers := map[int32]*int64{
		counters.TypeClusterTerm: &n.Term, counters.TypeClusterCommitPosition: &n.CommitPosition, counters.TypeClusterElections: &n.Elections,
		counters.TypeClusterSnapshots: &n.Snapshots, counters.TypeClusterTimedOut: &n.TimedOutClients, counters.TypeClusterErrors: &n.Errors,
	}
	clients := clientsOf(list)
	for i := range list {
		c := &list[i]
		clusterID, serviceID := clusterKey(c)
		switch {
		case clusterID != id:
		case numbers[c.TypeID] != nil:
			*numbers[c.TypeID] = c.Value
		case c.TypeID == counters.TypeClusterState:
			n.State = valueName(clusterStates, c.Value)
		case c.TypeID == counters.TypeClusterRole:
			n.Role = valueName(clusterRoles, c.Value)
		case c.TypeID == counters.TypeClusterElectionState:
			n.Election = valueName(electionSteps, c.Value)
		case c.TypeID == counters.TypeClusterServiceErrors:
			s := ClusterService{ID: serviceID, Client: Client{ID: c.OwnerID}, Errors: c.Value}
			if i := slices.IndexFunc(clients, func(client Client) bool { return client.ID == c.OwnerID }); i >= 0 {
				s.Client = clients[i]
			}
			n.Services = append(n.Services, s)
		}
	}
	slices.SortFunc(n.Services, func(a, b ClusterService) int { return cmp.Compare(a.ID, b.ID) })
	return n
}

// checkCluster returns a finding for each cluster node.
func checkCluster(nodes []ClusterNode) (findings []Finding) {
	for _, n := range nodes {
		f := Finding{OK, "cluster", fmt.Sprintf("cluster %d: %s in term %d, committed to %d", n.ClusterID, n.Role, n.Term, n.CommitPosition), ""}
		errors := n.Errors
		for _, s := range n.Services {
			errors += s.Errors
		}
		switch {
		case n.State == "starting":
			f.Severity, f.Detail = Problem, fmt.Sprintf("cluster %d is starting; services that have appeared: %d", n.ClusterID, len(n.Services))
			f.Remedy = "if it stays so, start as many services as aeron.cluster.service.count says"
		case n.Election != "":
			f.Severity, f.Detail = Problem, f.Detail+", is in an election: "+n.Election
			f.Remedy = "if it stays so, check that most members run, and that they can reach each other"
		case n.State == "suspended":
			f.Severity, f.Detail, f.Remedy = Problem, f.Detail+", is suspended", "run upstream's ClusterTool DIR resume on the leader"
		case n.State != "active" && n.State != "snapshot":
			f.Severity, f.Detail, f.Remedy = Problem, f.Detail+", is "+n.State, "restart the consensus module and its services"
		case errors > 0:
			f.Severity, f.Detail = Warning, fmt.Sprintf("%s; errors and warnings logged: %d", f.Detail, errors)
			f.Remedy = "run upstream's ClusterTool DIR errors"
		}
		findings = append(findings, f)
	}
	return findings
}
