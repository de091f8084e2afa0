package service

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
)

// Config configures [Run]. The zero value suits a consensus module that has upstream's defaults.
type Config struct {
	// Driver says how to connect to the node's driver. The service has a client of its own,
	// because the consensus module takes the end of that client for the end of the service.
	Driver aeron.Config
	// Archive says how to reach the node's archive.
	Archive archive.Config
	// Dir is the consensus module's aeron.cluster.dir, where upstream's ClusterTool
	// looks for the service's mark file. The default is aeron-cluster.
	Dir string
	// ClusterID is the consensus module's aeron.cluster.id.
	ClusterID int32
	// ServiceID tells the services of a node apart. They count from 0, and are as many as aeron.cluster.service.count, 10 at most.
	ServiceID int32
	// Name names the service to operators. The default is clustered-service-CLUSTER-SERVICE.
	Name string
	// AppVersion is major<<16 | minor<<8 | patch. The service refuses a log or a snapshot that has another major. The default is 0.0.1.
	AppVersion int32
	// StartTimeout is how long to wait for the consensus module to start, and for each log that it announces.
	// The default is a minute.
	StartTimeout time.Duration

	// MaxReplyBacklog is how many bytes of replies are kept for a client that is slow to take them.
	// Beyond that the service waits for the client. The default is 4 MiB.
	MaxReplyBacklog int
	// ReplyTimeout is how long a client may hold the service up in that way, or take none of
	// its replies, before its session is closed. The default is 5 seconds.
	ReplyTimeout time.Duration

	// ControlChannel joins the consensus module and its services. The default is aeron:ipc?term-length=128k.
	// ServiceStreamID carries messages to services and ConsensusStreamID from them. The defaults are 104 and 105.
	ControlChannel                     string
	ServiceStreamID, ConsensusStreamID int32
	// SnapshotChannel and SnapshotStreamID are where snapshots are recorded. The defaults are aeron:ipc?alias=snapshot and 106.
	SnapshotChannel  string
	SnapshotStreamID int32
	// ReplayChannel and ReplayStreamID are where a snapshot is replayed. The defaults are aeron:ipc and 103.
	ReplayChannel  string
	ReplayStreamID int32

	// Logger is told of failed snapshots, of clients that are cut off, and of long waits.
	// The default is slog.Default. A healthy service logs nothing.
	Logger *slog.Logger
}

// maxServices is how many snapshots the consensus module can announce.
const maxServices = 10

// resolve checks cfg and fills in its defaults.
func (cfg Config) resolve() (Config, error) {
	switch {
	case cfg.ServiceID < 0 || cfg.ServiceID >= maxServices:
		return cfg, fmt.Errorf("service: ServiceID is %d, and must be from 0 to %d", cfg.ServiceID, maxServices-1)
	case cfg.StartTimeout < 0 || cfg.ReplyTimeout < 0 || cfg.MaxReplyBacklog < 0:
		return cfg, errors.New("service: StartTimeout, ReplyTimeout and MaxReplyBacklog must not be negative")
	case cfg.Driver.UseInvoker:
		return cfg, errors.New("service: Driver.UseInvoker cannot be set, because the service runs its own client")
	}
	cfg.Dir = cmp.Or(cfg.Dir, "aeron-cluster")
	cfg.Name = cmp.Or(cfg.Name, fmt.Sprintf("clustered-service-%d-%d", cfg.ClusterID, cfg.ServiceID))
	cfg.AppVersion = cmp.Or(cfg.AppVersion, 1)
	cfg.StartTimeout = cmp.Or(cfg.StartTimeout, time.Minute)
	cfg.MaxReplyBacklog = cmp.Or(cfg.MaxReplyBacklog, 4<<20)
	cfg.ReplyTimeout = cmp.Or(cfg.ReplyTimeout, 5*time.Second)
	cfg.ControlChannel = cmp.Or(cfg.ControlChannel, "aeron:ipc?term-length=128k")
	cfg.ServiceStreamID, cfg.ConsensusStreamID = cmp.Or(cfg.ServiceStreamID, 104), cmp.Or(cfg.ConsensusStreamID, 105)
	cfg.SnapshotChannel, cfg.SnapshotStreamID = cmp.Or(cfg.SnapshotChannel, "aeron:ipc?alias=snapshot"), cmp.Or(cfg.SnapshotStreamID, 106)
	cfg.ReplayChannel, cfg.ReplayStreamID = cmp.Or(cfg.ReplayChannel, "aeron:ipc"), cmp.Or(cfg.ReplayStreamID, 103)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())

	cfg.Driver.ClientName, cfg.Driver.Logger = cmp.Or(cfg.Driver.ClientName, cfg.Name), cmp.Or(cfg.Driver.Logger, cfg.Logger)
	cfg.Archive.ClientName, cfg.Archive.Logger = cmp.Or(cfg.Archive.ClientName, cfg.Name), cmp.Or(cfg.Archive.Logger, cfg.Logger)
	cfg.Archive.ResponseStreamID = cmp.Or(cfg.Archive.ResponseStreamID, 121+100*cfg.ClusterID+cfg.ServiceID)
	cfg.Archive.Timeout = cmp.Or(cfg.Archive.Timeout, 10*time.Second)

	// The last two are first used long after the start.
	for _, channel := range []string{cfg.ControlChannel, cfg.SnapshotChannel, cfg.ReplayChannel} {
		if _, err := aeron.ParseChannelURI(channel); err != nil {
			return cfg, fmt.Errorf("service: %w", err)
		}
	}
	return cfg, nil
}

// checkVersion compares the version of a log or a snapshot with the service's.
func (cfg *Config) checkVersion(of string, version int32) error {
	text := func(v int32) string { return fmt.Sprintf("%d.%d.%d", uint8(v>>16), uint8(v>>8), uint8(v)) }
	if uint8(version>>16) != uint8(cfg.AppVersion>>16) {
		return fmt.Errorf("%s has application version %s, and the service %s", of, text(version), text(cfg.AppVersion))
	}
	return nil
}
