package replication

import (
	"context"
	"fmt"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
)

// maxLiveDistance bounds how far behind the source the copy may be when it joins the live stream.
const maxLiveDistance = 32 << 20

// merge moves the recording's image from the replay to the live stream, and returns its position then.
// Both feed the one image, so the recording has no seam.
func (r *Replication) merge(ctx context.Context, image *aeron.Image, replay string) (int64, error) {
	sub, near := image.Subscription(), int64(min(image.TermLength()/4, maxLiveDistance))
	joined, handover := false, int64(codec.None)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		both := joined && image.ActiveTransportCount() >= 2
		recorded, err := r.source.ActivePosition(ctx, r.plan.RecordingID)
		if err != nil {
			return 0, err
		} else if recorded == codec.None {
			return 0, errNotLive
		}
		switch position := image.Position(); {
		case both && handover != codec.None && position >= handover && recorded-position <= near:
			// The destination goes first, or the end of the replay would end the image.
			return position, sub.RemoveDestination(ctx, replay)
		case both && position >= handover:
			handover, pause = recorded, time.Millisecond // the live stream has brought all that follows this
		case !joined && recorded-position <= near:
			if err := sub.AddDestination(ctx, r.plan.LiveDestination); err != nil {
				return 0, fmt.Errorf("adding the live destination: %w", err)
			}
			joined, pause = true, time.Millisecond
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}
