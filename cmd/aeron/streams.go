package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/monitor"
)

type streamsReport struct {
	*monitor.Snapshot
	verbose bool
}

func (r streamsReport) print(w io.Writer) {
	r.printStreams(w)
	for _, line := range unmatchedLines(r.Snapshot) {
		fmt.Fprintln(w, printable(line))
	}
}

// unmatchedLines describes the subscriptions and the remote publications that have found no partner.
func unmatchedLines(s *monitor.Snapshot) []string {
	var lines []string
	for _, u := range s.Unmatched {
		note := ""
		if !u.TimedOut.IsZero() {
			note = "; its sender fell silent"
		}
		lines = append(lines, fmt.Sprintf("no image: %v subscribes to stream %d on %s%s", u.Client, u.StreamID, u.Channel, note))
	}
	for _, u := range s.Unwanted {
		lines = append(lines, fmt.Sprintf("no subscriber: %s offers stream %d, session %d, on %s", u.Source, u.StreamID, u.SessionID, u.Channel))
	}
	return lines
}

func (r streamsReport) printStreams(w io.Writer) {
	if len(r.Streams) == 0 {
		fmt.Fprintln(w, "no streams")
		return
	}
	t := table{columns: []column{
		{"STREAM", true}, {"SESSION", true}, {"RATE", true}, {"LAG", true}, {"SUBS", true},
		{"PUBLISHER", false}, {"CHANNEL", false}, {"STATE", false},
	}}
	for i := range r.Streams {
		s := &r.Streams[i]
		t.add(itoa(s.StreamID), itoa(s.SessionID), byteSize(s.Rate)+"/s", byteSize(s.Lag()), itoa(len(s.Subscribers)),
			publisherName(s), s.Channel, streamState(s))
	}
	for i, line := range t.lines(t.widths()) {
		fmt.Fprintln(w, line)
		if r.verbose && i > 0 {
			for _, detail := range streamDetails(&r.Streams[i-1]) {
				fmt.Fprintln(w, "        "+printable(detail))
			}
		}
	}
}

func publisherName(s *monitor.Stream) string {
	if s.Publisher == nil && s.Peers != "" {
		return s.Peers + " (TLS)"
	}
	if s.Publisher == nil {
		return "remote"
	}
	return s.Publisher.Client.String()
}

// incoming returns the image of a stream whose publisher is on another driver, and otherwise the zero Image.
func incoming(s *monitor.Stream) monitor.Image {
	if s.Publisher != nil || len(s.Images) == 0 {
		return monitor.Image{}
	}
	return s.Images[0]
}

// streamState says whether a stream can move and, if not, who or what stops it.
func streamState(s *monitor.Stream) string {
	switch p := s.Publisher; {
	case incoming(s).Reason != "":
		return "stuck: " + incoming(s).Reason
	case incoming(s).HeldBack:
		return "held back by " + s.Slowest.String()
	case p == nil:
		return "receiving"
	case p.Closed && s.Lag() > 0:
		return "draining to " + s.Slowest.String()
	case p.Closed:
		return "closed"
	case !p.Connected:
		return "unconnected: " + p.Reason
	case p.Reason != "":
		return "stuck: " + p.Reason
	case p.BackPressured:
		return "held back by " + s.Slowest.String()
	case s.Peers != "":
		return "ok, to " + s.Peers + " (TLS)"
	}
	return "ok"
}

// streamDetails follows a stream from its publisher to each subscriber.
func streamDetails(s *monitor.Stream) []string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if p := s.Publisher; p != nil {
		add("published to %s, limit %s, in %s", grouped(s.Position), grouped(p.Limit), p.LogFile)
		if p.Remedy != "" {
			add("remedy: %s", p.Remedy)
		}
		if snd := p.Sender; snd != nil {
			add("sent to %s, limit %s, %s waits, %s NAKs", grouped(snd.Position), grouped(snd.Limit), grouped(snd.BackPressureEvents), grouped(snd.NAKs))
			if snd.RoundTrip > 0 || snd.RepairedBytes > 0 {
				add("%s", describePace(snd))
			}
			if snd.Receiver != "" {
				add("limited by receiver %s at %s", snd.Receiver, grouped(snd.ReceiverPosition))
			}
		}
	}
	if s.Peers != "" {
		add("encrypted, with %s", s.Peers)
	}
	for _, image := range s.Images {
		add("received to %s, seen to %s, %s NAKs, in %s", grouped(image.Position), grouped(image.HighWaterMark), grouped(image.NAKs), image.LogFile)
		if image.Remedy != "" {
			add("remedy: %s", image.Remedy)
		}
	}
	for _, sub := range s.Subscribers {
		note := ""
		if sub.Dropped {
			note = ", dropped for being slow"
		}
		add("subscriber %v at %s, %s behind%s", sub.Client, grouped(sub.Position), byteSize(sub.Lag), note)
	}
	return lines
}

func describePace(s *monitor.Sender) string {
	text := ""
	if s.RoundTrip > 0 {
		text = fmt.Sprintf("round trip %v, ", s.RoundTrip.Round(time.Microsecond))
	}
	if s.PacingRate > 0 {
		text += "paced to " + byteSize(s.PacingRate) + "/s, "
	}
	return text + fmt.Sprintf("%.1f%% repairs", 100*s.RepairShare)
}

// streamSampler takes snapshots of the selected streams, each with its rates since the one before.
type streamSampler struct {
	monitor *monitor.Monitor
	filter  streamFilter
	last    *monitor.Snapshot
}

func (s *streamSampler) next() (*monitor.Snapshot, error) {
	snapshot, err := s.monitor.Snapshot()
	if err == nil {
		snapshot.Streams = slices.DeleteFunc(snapshot.Streams, func(st monitor.Stream) bool {
			return !s.filter.match(&st.StreamKey, st.Channel)
		})
		snapshot.Unmatched = slices.DeleteFunc(snapshot.Unmatched, func(u monitor.Unmatched) bool {
			return !s.filter.match(&monitor.StreamKey{StreamID: u.StreamID}, u.Channel)
		})
		snapshot.Unwanted = slices.DeleteFunc(snapshot.Unwanted, func(u monitor.Unwanted) bool {
			return !s.filter.match(&u.StreamKey, u.Channel)
		})
		snapshot.SetRates(s.last)
	}
	s.last = snapshot
	return snapshot, err
}

func newStreamsCommand(g *globals) *cobra.Command {
	var (
		out     reporter
		sampler streamSampler
		sample  time.Duration
		verbose bool
	)
	cmd := &cobra.Command{
		Use:   "streams",
		Short: "Show each stream's rate and lag, and who holds its publisher back",
		Long: `Show each stream's rate and lag, and who holds its publisher back.

Rate and lag count bytes of the log, with a 32-byte header for each fragment. Lag is that of the slowest consumer.`,
		GroupID: groupObserve,
		Example: `  aeron streams
  aeron streams --stream 1001 --verbose
  aeron streams --json | jq '.streams[] | select(.publisher.back_pressured) | .slowest'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sampler.monitor = monitor.New(g.dir)
			if sample > 0 {
				if first, err := sampler.next(); err == nil && len(first.Streams) > 0 {
					pause(cmd.Context(), sample-time.Since(first.Time))
				}
			}
			return out.run(cmd, func() (report, error) {
				s, err := sampler.next()
				if err != nil {
					return nil, err
				}
				return streamsReport{s, verbose}, s.Driver.Err()
			})
		},
	}
	out.addFlags(cmd)
	sampler.filter.addFlags(cmd)
	cmd.Flags().DurationVar(&sample, "sample", 250*time.Millisecond, "how long to measure the first rates; 0 leaves them at 0")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "list every position and subscriber")
	return cmd
}
