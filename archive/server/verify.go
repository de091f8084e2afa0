package server

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/aeron/aeron/archive/server/internal/store"
)

// Verification is what [Verify] found in one recording.
type Verification struct {
	// RecordingID is -1 for a part of the catalog that cannot be read.
	RecordingID int64
	// Position is where the sound data ends: at the damage, or at the end of the recording.
	Position int64
	// Bytes is the length of the sound data. Checksummed is how much of that has
	// checksums; of the rest, only the frames' headers could be checked.
	Bytes, Checksummed int64
	// Damage is nil if the recording is sound. Otherwise it says why some of it cannot be read.
	Damage error
}

// Verify reads the recordings with the given ids, or else all, as a replay would. Of cfg it uses Dir and ReplayChecksum.
// It changes nothing and needs no driver, and an archive may be running in the directory. An error, which is the last thing
// that it yields, means that it could not go on.
func Verify(ctx context.Context, cfg Config, ids ...int64) iter.Seq2[Verification, error] {
	return func(yield func(Verification, error) bool) {
		if err := verify(ctx, cfg, ids, func(v Verification) bool { return yield(v, nil) }); err != nil {
			yield(Verification{}, err)
		}
	}
}

func verify(ctx context.Context, cfg Config, ids []int64, yield func(Verification) bool) error {
	cfg, err := cfg.resolve()
	if err != nil {
		return err
	}
	snapshot, err := store.Inspect(cfg.Dir, storeChecksums[cfg.ReplayChecksum])
	if err != nil {
		return fmt.Errorf("cannot read an archive in %s: %w", cfg.Dir, err)
	}
	all := len(ids) == 0
	if all {
		for _, damage := range snapshot.Damage {
			if !yield(Verification{RecordingID: store.None, Damage: damage}) {
				return nil
			}
		}
		for _, r := range snapshot.Recordings {
			ids = append(ids, r.ID)
		}
	}
	for _, id := range ids {
		v, err := snapshot.Verify(ctx, id)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, store.ErrUnknown):
			if !all { // otherwise a running archive has just purged it
				return err
			}
		case !yield(Verification{id, v.Position, v.Bytes, v.Checksummed, err}):
			return nil
		}
	}
	return nil
}
