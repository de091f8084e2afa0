package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
)

type recordReport struct {
	Channel   string `json:"channel"`
	StreamID  int32  `json:"stream_id"`
	Recording bool   `json:"recording"`
	// SubscriptionID is the id of the subscription that the archive has added.
	SubscriptionID int64 `json:"subscription_id,omitempty"`
}

func (r recordReport) print(w io.Writer) {
	verb := "stopped recording"
	if r.Recording {
		verb = "recording"
	}
	fmt.Fprintf(w, "%s stream %d of %s\n", verb, r.StreamID, printable(r.Channel))
}

func newRecordCommand(g *globals) *cobra.Command {
	var (
		stream streamFlags
		to     archiveFlags
		out    reporter
		stop   bool
	)
	cmd := &cobra.Command{
		Use:   "record",
		Short: "Have the archive record a stream",
		Long: `Have the archive subscribe to a stream, and exit. Each publisher then gets a recording of its own, until
--stop or until the archive stops.

The archive receives a UDP channel as "aeron sub" would. To record what its own driver sends over UDP,
put aeron-spy: before the channel.`,
		Example: `  aeron archive record --stream 7
  aeron archive record --channel 'aeron:udp?endpoint=:40123'
  aeron archive record --channel 'aeron-spy:aeron:udp?endpoint=host:40123'
  aeron archive record --stream 7 --stop`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			channel, err := aeron.ParseChannelURI(stream.channel)
			if err != nil {
				return usageError{err}
			}
			source := archive.Source{
				Channel: channel.WithSpy(false).String(), StreamID: stream.stream, Remote: channel.Media() == "udp" && !channel.IsSpy(),
			}
			return to.withArchive(cmd, g, func(c *archive.Client) (err error) {
				done := recordReport{Channel: channel.String(), StreamID: source.StreamID, Recording: !stop}
				if stop {
					err = c.StopChannel(cmd.Context(), source.Channel, source.StreamID)
				} else {
					done.SubscriptionID, err = c.StartRecording(cmd.Context(), source)
				}
				if err != nil {
					return err
				}
				return out.write(cmd.OutOrStdout(), done)
			})
		},
	}
	stream.registerStream(cmd)
	cmd.Flags().BoolVar(&stop, "stop", false, "stop recording the stream instead")
	cmd.Flags().BoolVar(&out.json, "json", false, "print JSON")
	to.register(cmd)
	return cmd
}
