package archive_test

import (
	"testing"

	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
)

func TestEventsFollowARecording(t *testing.T) {
	t.Parallel()
	s, ctx := startSite(t, server.Config{RecordingEventsChannel: "aeron:ipc"}), patiently(t)
	sub := must(s.Driver().Client().AddSubscription(ctx, "aeron:ipc", 30))(t)
	eventually(t, "the events channel", sub.IsConnected)
	pub := s.publish(ipc)
	for event, err := range archive.Events(ctx, sub) {
		failsWith(t, err, nil)
		equal(t, "recording", event.RecordingID, pub.RecordingID())
		switch event.Kind {
		case archive.EventStart:
			equal(t, "stream", event.StreamID, 1)
			send(t, pub, 0, 1)
		case archive.EventProgress:
			equal(t, "progress", event.Position, pub.Position())
			failsWith(t, pub.Close(), nil)
		case archive.EventStop:
			equal(t, "end", event.Position, pub.Position())
			return
		}
	}
}
