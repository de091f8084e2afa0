package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/monitor"
)

type clusterReport struct {
	Driver monitor.Driver        `json:"driver"`
	Nodes  []monitor.ClusterNode `json:"nodes"`
}

func (r clusterReport) print(w io.Writer) {
	if len(r.Nodes) == 0 {
		fmt.Fprintln(w, "no consensus module uses this driver")
		return
	}
	nodes := table{columns: []column{
		{"CLUSTER", true}, {"ROLE", false}, {"TERM", true}, {"COMMITTED", true}, {"STATE", false},
		{"ELECTION", false}, {"ELECTIONS", true}, {"SNAPSHOTS", true}, {"TIMED OUT", true}, {"ERRORS", true},
	}}
	services := table{columns: []column{{"CLUSTER", true}, {"SERVICE", true}, {"ERRORS", true}, {"CLIENT", false}}}
	for _, n := range r.Nodes {
		nodes.add(itoa(n.ClusterID), n.Role, itoa(n.Term), grouped(n.CommitPosition), n.State,
			cmp.Or(n.Election, "-"), grouped(n.Elections), grouped(n.Snapshots), grouped(n.TimedOutClients), grouped(n.Errors))
		for _, s := range n.Services {
			services.add(itoa(n.ClusterID), itoa(s.ID), grouped(s.Errors), s.Client.String())
		}
	}
	nodes.print(w)
	if len(services.rows) > 0 {
		fmt.Fprintln(w)
		services.print(w)
	}
}

func newClusterCommand(g *globals) *cobra.Command {
	var out reporter
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Show a cluster node's role, term and commit position",
		Long: `Show the role, leadership term and commit position of each cluster node that uses the driver, and its services.
ELECTION is the step that an election has reached. TIMED OUT counts clients. The counts start with the consensus module.`,
		GroupID: groupObserve,
		Example: `  aeron cluster --watch
  aeron cluster --json | jq -r '.nodes[0].role'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			m := monitor.New(g.dir)
			return out.run(cmd, func() (report, error) {
				d, nodes, err := readWithDriver(m, m.ClusterNodes, func(monitor.ClusterNode) bool { return true })
				if nodes == nil {
					return nil, err
				}
				return clusterReport{d, nodes}, err
			})
		},
	}
	out.addFlags(cmd)
	return cmd
}
