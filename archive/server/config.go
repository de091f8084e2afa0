package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/server/internal/store"
)

// Zero asks for a true zero in a number of [Config], where 0 itself asks for the default.
const Zero = -1

// Config configures an archive. Its zero value works: a field left unset takes its default, which is
// given here in parentheses. Lengths are in bytes. [Config.Set] sets a field by upstream's property.
type Config struct {
	// Dir holds the recordings (aeron-archive, in the working directory). It is made if it is missing.
	Dir string
	// DriverDir is the directory of the driver to use, as in [aeron.Config].
	DriverDir string
	// Logger receives warnings and errors. The default discards them; errors always reach the archive's error log.
	Logger *slog.Logger

	// Sync says what a position must survive before it is reported as recorded ([SyncData]).
	Sync SyncLevel
	// Checksum protects new recordings against damage ([FrameChecksum]).
	Checksum Checksum

	// MaxAge and MaxBytes turn retention on. The oldest history is deleted, a segment at a time, once it is
	// older than MaxAge or while the recordings take more than MaxBytes. By default nothing is deleted.
	MaxAge   time.Duration
	MaxBytes int64

	// ControlChannel is a UDP channel on which to serve remote clients, such as aeron:udp?endpoint=0.0.0.0:8010.
	// By default only clients of the same driver are served. Whoever can reach the channel can read and delete
	// every recording, unless the driver encrypts its channels or Authenticate is set.
	ControlChannel string

	// Authenticate admits a client, and returns the principal that Authorize will be shown. An error refuses it.
	// Each call has its own goroutine and may block; ctx ends after ConnectTimeout. The default admits everyone.
	Authenticate func(ctx context.Context, login *Login) (principal string, err error)
	// Authorize allows a request, or refuses it with an error whose text the client is sent. Calls for
	// different clients run concurrently. The default allows everything.
	Authorize func(principal string, action Action) error

	// --- Identity and files ---
	ID                  *int64   // tells this archive's counters from others' on the same driver (a new one at each start)
	MarkFileDir         string   // where archive-mark.dat, which holds the error log, is kept (Dir)
	DeleteDirOnStart    bool     // delete all recordings before starting
	SegmentLength       int      // of each file of a new recording: a power of two from 64 KiB to 1 GiB (128 MiB)
	FileIOMaxLength     int      // longest read or write: a power of two from 64 KiB (1 MiB)
	LowStorageThreshold int64    // no recording starts with this much space free, or less (128 MiB)
	ReplayChecksum      Checksum // what upstream's Archive checksummed its recordings in Dir with (nothing)

	// --- Channels ---
	ControlStreamID         int32  // of ControlChannel (10)
	LocalControlChannel     string // the IPC channel for clients of the same driver (aeron:ipc?term-length=64k)
	LocalControlStreamID    int32  // (10)
	ControlTermLength       int    // of a client's responses, unless its channel says (64 KiB)
	ControlMTU              int    // likewise (1408)
	RecordingEventsChannel  string // where to publish the start, progress and end of each recording (nowhere)
	RecordingEventsStreamID int32  // (30)

	// --- Replication, in which this archive is a client of another ---
	ReplicationChannel      string        // where the other archive replays to, unless the request says (none)
	ControlResponseChannel  string        // where it answers (the host of ControlChannel, with port 0)
	ControlResponseStreamID int32         // (20)
	MessageTimeout          time.Duration // how long to wait for each answer (10s)

	// --- Limits and timeouts ---
	MaxRecordings  int           // that are active at once (1024)
	MaxReplays     int           // that run at once (1024)
	ConnectTimeout time.Duration // for a client to log in, take a response or subscribe to its replay (5s)
	PingInterval   time.Duration // period at which clients are sent a sign of life (1s)
	ReplayLinger   time.Duration // how long a finished replay still repairs loss, unless its channel says (5s)
	DriverTimeout  time.Duration // as in [aeron.Config] (10s)
}

// SyncLevel says how recorded data is made durable.
type SyncLevel string

// The levels, which are upstream's 0, 1 and 2.
const (
	SyncNone SyncLevel = "none" // data survives the death of the archive, but not a power cut
	SyncData SyncLevel = "data" // it survives both (fdatasync)
	SyncAll  SyncLevel = "all"  // and so do the files' times (fsync)
)

// Checksum names a checksum of each recorded frame.
type Checksum string

// The checksums. CRC32 and CRC32C are upstream's, which cover only the payload of each frame.
const (
	NoChecksum    Checksum = "none"
	CRC32         Checksum = "CRC-32"
	CRC32C        Checksum = "CRC-32C"
	FrameChecksum Checksum = "frame" // a CRC-32C that also covers the header, and padding
)

var (
	storeSyncLevels = map[SyncLevel]store.SyncLevel{SyncNone: store.SyncNone, SyncData: store.SyncData, SyncAll: store.SyncAll}
	storeChecksums  = map[Checksum]store.Checksum{NoChecksum: store.NoChecksum, CRC32: store.CRC32, CRC32C: store.CRC32C, FrameChecksum: store.FrameCRC32C}
)

// Check reports each setting that [Launch] would refuse, and what it takes.
func (c Config) Check() error {
	_, err := c.resolve()
	return err
}

// resolve fills in the defaults and checks the result, in which 0 means zero.
func (c Config) resolve() (Config, error) {
	var errs []error
	for _, s := range settings {
		if err := s.value(&c).resolve(s.Default); err != nil {
			errs = append(errs, fmt.Errorf("%s (Config.%s) %w", s.Name, s.Field, err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return c, fmt.Errorf("archive: %w", err)
	}
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.MarkFileDir = cmp.Or(c.MarkFileDir, c.Dir)
	return c, nil
}

// checkChannel returns a check that a channel is well formed and, unless media is empty, of that media.
func checkChannel(media string) func(string) (string, error) {
	return func(text string) (string, error) {
		uri, err := aeron.ParseChannelURI(text)
		if err != nil {
			return "", fmt.Errorf("takes a channel: %w", err)
		}
		if media != "" && uri.Media() != media {
			return "", fmt.Errorf("takes a channel that starts with aeron:%s", media)
		}
		return text, nil
	}
}
