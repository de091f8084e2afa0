package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/server"
	"github.com/aeron/aeron/cluster/service"
	"github.com/aeron/aeron/driver"
)

// The ports of a member follow each other, in the order of aeron.cluster.members.
const (
	ingressPort = iota
	consensusPort
	logPort
	catchUpPort
	archivePort
	// Ports is how many consecutive UDP ports a member listens on.
	Ports
)

// Members lists the address of each node of a cluster, as host:port, in order of member id.
// A node listens on that UDP port and the four after it.
type Members []string

// IngressEndpoints returns the list that clients connect with.
func (m Members) IngressEndpoints() string {
	list := make([]string, len(m))
	for id, address := range m {
		list[id] = fmt.Sprint(id, "=", address)
	}
	return strings.Join(list, ",")
}

// endpoints returns the endpoints of each member.
func (m Members) endpoints() (all [][Ports]string, err error) {
	all = make([][Ports]string, len(m))
	used := map[string]int{}
	for id, address := range m {
		host, text, _ := net.SplitHostPort(address)
		port, _ := strconv.Atoi(text)
		if host == "" || strings.ContainsAny(host, ",| ") || port < 1 || port+Ports-1 > math.MaxUint16 || aeron.UDPChannel().WithEndpoint(address).Err() != nil {
			return nil, fmt.Errorf("member %d is %q, and should be HOST:PORT, with a port from 1 to %d", id, address, math.MaxUint16+1-Ports)
		}
		for i := range Ports {
			endpoint := net.JoinHostPort(host, strconv.Itoa(port+i))
			if other, clash := used[endpoint]; clash {
				return nil, fmt.Errorf("members %d and %d both need %s: each uses %d consecutive ports", other, id, endpoint, Ports)
			}
			all[id][i], used[endpoint] = endpoint, id
		}
	}
	return all, nil
}

// Config configures [Run]. The first four fields are required.
type Config struct {
	// Members is the same on every node, and ID is this node's index in it.
	Members Members
	ID      int
	// Dir holds the node's log and snapshots, in its subdirectories archive and cluster.
	Dir string
	// Jar is the path of upstream's aeron-all jar.
	Jar string

	// Java is the command that starts the JVM, with any options. The default is java.
	Java []string
	// Properties are further settings of the consensus module, such as aeron.cluster.max.sessions.
	// Those that follow from the other fields are refused.
	Properties map[string]string

	// Driver, Archive and Service configure the other parts. Run fills in what joins them: directories, the archive's
	// channels and each service's id. Nodes on one host need a Driver.Dir each. Archive.Sync also applies to the consensus module's files.
	Driver  driver.Config
	Archive server.Config
	Service service.Config
	// Logger is the default for those parts, and is told of the consensus module's errors. What the JVM prints goes
	// to it at the debug level. The default is slog.Default.
	Logger *slog.Logger
}

// resolve checks cfg and joins its parts. Afterwards Properties holds all the consensus module's settings but aeron.dir.
func (cfg Config) resolve(services int) (Config, error) {
	endpoints, err := cfg.Members.endpoints()
	switch {
	case err != nil:
		return cfg, err
	case cfg.ID < 0 || cfg.ID >= len(cfg.Members):
		return cfg, fmt.Errorf("ID is %d, but Members has %d entries", cfg.ID, len(cfg.Members))
	case cfg.Dir == "" || cfg.Jar == "" || services == 0:
		return cfg, errors.New("it needs a Dir, a Jar and at least one service")
	}
	if _, err := os.Stat(cfg.Jar); err != nil {
		return cfg, fmt.Errorf("upstream's aeron-all jar: %w", err)
	}
	if len(cfg.Java) == 0 {
		cfg.Java = []string{"java"}
	}
	own := endpoints[cfg.ID]
	host, _, _ := net.SplitHostPort(own[archivePort])
	anyPort := aeron.UDPChannel().WithEndpoint(net.JoinHostPort(host, "0")).String()

	cfg.Logger = cmp.Or(cfg.Logger, slog.Default()).With("member", cfg.ID)
	a, s := &cfg.Archive, &cfg.Service
	cfg.Driver.Logger, a.Logger, s.Logger = cmp.Or(cfg.Driver.Logger, cfg.Logger), cmp.Or(a.Logger, cfg.Logger), cmp.Or(s.Logger, cfg.Logger)
	a.Dir, s.Dir = cmp.Or(a.Dir, filepath.Join(cfg.Dir, "archive")), cmp.Or(s.Dir, filepath.Join(cfg.Dir, "cluster"))
	cfg.Driver.DrainTimeout = cmp.Or(cfg.Driver.DrainTimeout, 250*time.Millisecond)
	a.ControlChannel = aeron.UDPChannel().WithEndpoint(own[archivePort]).String()
	a.ReplicationChannel = cmp.Or(a.ReplicationChannel, anyPort)
	if a.MaxAge != 0 || a.MaxBytes != 0 {
		return cfg, errors.New("the archive's MaxAge and MaxBytes would delete a log or a snapshot that the node needs")
	}
	cfg.Properties, err = cfg.consensusProperties(endpoints, anyPort, services)
	return cfg, err
}

func (cfg *Config) consensusProperties(endpoints [][Ports]string, anyPort string, services int) (map[string]string, error) {
	var members []string
	for id, own := range endpoints {
		members = append(members, fmt.Sprint(id, ",", strings.Join(own[:], ",")))
	}
	syncLevel := map[server.SyncLevel]string{server.SyncNone: "0", server.SyncAll: "2"}[cfg.Archive.Sync]
	fixed := map[string]string{
		"aeron.dir":                     "",
		"aeron.cluster.dir":             cfg.Service.Dir,
		"aeron.cluster.id":              fmt.Sprint(cfg.Service.ClusterID),
		"aeron.cluster.members":         strings.Join(members, "|"),
		"aeron.cluster.member.id":       fmt.Sprint(cfg.ID),
		"aeron.cluster.service.count":   fmt.Sprint(services),
		"aeron.cluster.file.sync.level": cmp.Or(syncLevel, "1"),
	}
	properties := map[string]string{
		"aeron.cluster.ingress.channel":     "aeron:udp",
		"aeron.cluster.log.channel":         "aeron:udp?term-length=16m",
		"aeron.cluster.replication.channel": anyPort,
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Properties)) {
		if _, clash := fixed[name]; clash {
			return nil, fmt.Errorf("the property %s follows from the other fields of Config, and cannot be set", name)
		}
	}
	maps.Copy(properties, cfg.Properties)
	maps.Copy(properties, fixed)
	return properties, nil
}
