package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/monitor"
)

type statReport struct {
	Time     time.Time         `json:"time"`
	Driver   monitor.Driver    `json:"driver"`
	Counters []monitor.Counter `json:"counters"`
}

func (r statReport) print(w io.Writer) {
	fmt.Fprintln(w, describeDriver(r.Driver))
	t := table{columns: []column{{"ID", true}, {"VALUE", true}, {"LABEL", false}}}
	for _, c := range r.Counters {
		t.add(itoa(c.ID), grouped(c.Value), c.Label)
	}
	t.print(w)
}

func newStatCommand(g *globals) *cobra.Command {
	var (
		out     reporter
		streams streamFilter
		types   []string
		label   string
		nonzero bool
	)
	cmd := &cobra.Command{
		Use:     "stat",
		Short:   "List the driver's counters",
		GroupID: groupObserve,
		Example: `  aeron stat --nonzero
  aeron stat --stream 1001 --watch
  aeron stat --type pub-pos,sub-pos --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			typeIDs, err := parseCounterTypes(types)
			if err != nil {
				return err
			}
			m := monitor.New(g.dir)
			return out.run(cmd, func() (report, error) {
				d, counters, err := readWithDriver(m, m.Counters, func(c monitor.Counter) bool {
					return streams.match(c.Stream, c.Channel) && containsFold(c.Label, label) &&
						(!nonzero || c.Value != 0) && (typeIDs == nil || slices.Contains(typeIDs, c.TypeID))
				})
				if counters == nil {
					return nil, err
				}
				return statReport{time.Now(), d, counters}, err
			})
		},
	}
	out.addFlags(cmd)
	streams.addFlags(cmd)
	cmd.Flags().StringSliceVar(&types, "type", nil, "only these `types`, by number or by name, such as system or sub-pos")
	cmd.Flags().StringVar(&label, "label", "", "only labels that contain this `text`")
	cmd.Flags().BoolVar(&nonzero, "nonzero", false, "leave out counters that are 0")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(counterTypeNames(), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

// readWithDriver returns the driver and the items of read that keep accepts. The items are nil only if there was
// nothing to read; otherwise the error says that they are incomplete, or that the driver is no longer running.
func readWithDriver[T any](m *monitor.Monitor, read func() ([]T, error), keep func(T) bool) (monitor.Driver, []T, error) {
	d, err := m.Driver()
	if err != nil {
		return d, nil, err
	}
	items, err := read()
	if err == nil {
		err = d.Err()
	}
	return d, slices.DeleteFunc(items, func(item T) bool { return !keep(item) }), err
}

func counterTypeNames() []string {
	var names []string
	for _, name := range monitor.CounterTypes() {
		names = append(names, name)
	}
	return names
}

func parseCounterTypes(types []string) ([]int32, error) {
	var ids []int32
next:
	for _, text := range types {
		text = strings.TrimSpace(text)
		for id, name := range monitor.CounterTypes() {
			if strings.EqualFold(name, text) {
				ids = append(ids, id)
				continue next
			}
		}
		id, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return nil, usagef("--type takes a number or one of %s; not %q", strings.Join(counterTypeNames(), ", "), text)
		}
		ids = append(ids, int32(id))
	}
	return ids, nil
}
