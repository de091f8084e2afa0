package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/monitor"
)

type listReport struct {
	Recordings    []listedRecording    `json:"recordings"`
	Subscriptions []listedSubscription `json:"subscriptions"`
}

type listedRecording struct {
	ID int64 `json:"id"`
	monitor.StreamKey
	Channel       string    `json:"channel"`
	Source        string    `json:"source"`
	Active        bool      `json:"active"`
	StartPosition int64     `json:"start_position"`
	Position      int64     `json:"position"` // where it stopped, or how far it has been written
	Started       time.Time `json:"started"`
	Stopped       time.Time `json:"stopped,omitzero"`
}

type listedSubscription struct {
	ID       int64  `json:"id"`
	Channel  string `json:"channel"`
	StreamID int32  `json:"stream_id"`
}

func (r listReport) print(w io.Writer) {
	t := table{columns: []column{
		{"ID", true}, {"STREAM", true}, {"SESSION", true}, {"FROM", true}, {"TO", true}, {"SIZE", true},
		{"STARTED", false}, {"STOPPED", false}, {"CHANNEL", false},
	}}
	for _, rec := range r.Recordings {
		stopped := "active"
		if !rec.Active {
			stopped = rec.Stopped.Format(time.DateTime)
		}
		t.add(itoa(rec.ID), itoa(rec.StreamID), itoa(rec.SessionID), itoa(rec.StartPosition), itoa(rec.Position),
			byteSize(rec.Position-rec.StartPosition), rec.Started.Format(time.DateTime), stopped, rec.Channel)
	}
	if len(r.Recordings) == 0 {
		fmt.Fprintln(w, "no recordings")
	} else {
		t.print(w)
	}
	for _, s := range r.Subscriptions {
		fmt.Fprintf(w, "subscribed to stream %d of %s\n", s.StreamID, printable(s.Channel))
	}
}

func newListCommand(g *globals) *cobra.Command {
	var (
		to     archiveFlags
		out    reporter
		filter streamFilter
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the archive's recordings, and the streams that it subscribes to",
		Example: `  aeron archive list
  aeron archive list --stream 7 --json | jq '.recordings[-1].id'
  aeron archive list --control-channel 'aeron:udp?endpoint=host:8010'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return to.withArchive(cmd, g, func(c *archive.Client) error {
				found, err := listArchive(cmd.Context(), c, &filter)
				if err != nil {
					return err
				}
				return out.write(cmd.OutOrStdout(), found)
			})
		},
	}
	filter.addFlags(cmd)
	cmd.Flags().BoolVar(&out.json, "json", false, "print JSON")
	to.register(cmd)
	return cmd
}

func listArchive(ctx context.Context, c *archive.Client, filter *streamFilter) (listReport, error) {
	found := listReport{Recordings: []listedRecording{}, Subscriptions: []listedSubscription{}}
	recordings, err := c.ListRecordings(ctx, 0, math.MaxInt32)
	if err != nil {
		return found, err
	}
	for _, r := range recordings {
		listed := listedRecording{
			ID: r.ID, StreamKey: monitor.StreamKey{SessionID: r.SessionID, StreamID: r.StreamID}, Channel: r.Channel, Source: r.SourceIdentity,
			Active: r.Active(), StartPosition: r.StartPosition, Started: r.StartTime, Stopped: r.StopTime,
		}
		if !filter.match(&listed.StreamKey, r.Channel) {
			continue
		}
		if listed.Position, err = recordedPosition(ctx, c, r); errors.Is(err, archive.CodeUnknownRecording) {
			continue // it has just been purged
		} else if err != nil {
			return found, err
		}
		found.Recordings = append(found.Recordings, listed)
	}
	subscriptions, err := c.ListSubscriptions(ctx, "")
	for _, s := range subscriptions {
		if filter.match(&monitor.StreamKey{StreamID: s.StreamID}, s.Channel) {
			found.Subscriptions = append(found.Subscriptions, listedSubscription(s))
		}
	}
	slices.SortFunc(found.Subscriptions, func(a, b listedSubscription) int { return cmp.Compare(a.ID, b.ID) })
	return found, err
}

// recordedPosition returns where a recording stopped, or how far it has been written.
func recordedPosition(ctx context.Context, c *archive.Client, r archive.Recording) (int64, error) {
	if !r.Active() {
		return r.StopPosition, nil
	}
	return c.RecordedPosition(ctx, r.ID)
}
