package service

import (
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
