package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/route"
)

// Config says how to reach a cluster. It needs IngressEndpoints or IngressChannel.
type Config struct {
	// IngressEndpoints lists the members' ids and ingress endpoints, as in "0=alpha:9002,1=beta:9002,2=gamma:9002".
	IngressEndpoints string
	// IngressChannel carries requests. With IngressEndpoints it is aeron:udp by default, and is given each member's
	// endpoint. Without, it is used as it is: a multicast channel, one member's, or aeron:ipc on the leader's driver.
	IngressChannel string
	// EgressChannel carries replies. It is an endpoint of this host that every member can reach, and its port may be 0,
	// as in aeron:udp?endpoint=10.0.0.5:0. The default is a free port on the address from which this process
	// reaches the members, or aeron:ipc with IPC ingress.
	EgressChannel string
	// IngressStreamID is 101 by default.
	IngressStreamID int32
	// EgressStreamID is random by default. Sessions that share a channel and a stream hold up each
	// other's replies, and one that is closed meanwhile may never hear of it.
	EgressStreamID int32
	// LogTermLength is the term length of the cluster's log, or less: the protocol does not announce it. The leader would
	// drop a request that is over an eighth of it in silence, so the session refuses one. The default is 4 MiB,
	// which is no more than any default of a cluster.
	LogTermLength int

	// Timeout is how long to wait for a leader: to connect, to answer [Session.Snapshot], or to replace one that has gone.
	// The default is 20 seconds. A new leader is always given twice the cluster's leader heartbeat timeout.
	Timeout time.Duration
	// KeepAliveInterval must be well below the cluster's session timeout. The default is 1 second.
	KeepAliveInterval time.Duration
	// ClientName names the client in the cluster's counters.
	ClientName string

	// Credentials go to the cluster's authenticator.
	Credentials []byte
	// OnChallenge answers the authenticator, if that sends a challenge.
	OnChallenge func(ctx context.Context, challenge []byte) ([]byte, error)
}

// settings is a Config that has been checked, and has its defaults.
type settings struct {
	Config

	ingress, egress aeron.ChannelURI
	members         []member // empty if the ingress channel is used as it is
}

// member is an entry in a list of ingress endpoints.
type member struct {
	id      int32
	channel string
}

func (cfg Config) settings(ctx context.Context) (s settings, err error) {
	if cfg.IngressChannel == "" && cfg.IngressEndpoints == "" {
		return s, errors.New("cluster: Config needs IngressEndpoints, such as 0=HOST:PORT,1=HOST:PORT, or an IngressChannel")
	}
	if cfg.Timeout < 0 || cfg.KeepAliveInterval < 0 {
		return s, errors.New("cluster: Timeout and KeepAliveInterval must not be negative")
	}
	if cfg.LogTermLength = cmp.Or(cfg.LogTermLength, 4<<20); cfg.LogTermLength < 64<<10 {
		return s, fmt.Errorf("cluster: LogTermLength is %d, and no term is shorter than 64 KiB", cfg.LogTermLength)
	}
	cfg.IngressStreamID = cmp.Or(cfg.IngressStreamID, 101)
	cfg.EgressStreamID = cmp.Or(cfg.EgressStreamID, 1<<30+rand.Int32N(1<<30)) // far above the ids that people choose
	cfg.Timeout, cfg.KeepAliveInterval = cmp.Or(cfg.Timeout, 20*time.Second), cmp.Or(cfg.KeepAliveInterval, time.Second)
	s.Config = cfg
	if s.ingress, err = aeron.ParseChannelURI(cmp.Or(cfg.IngressChannel, "aeron:udp")); err != nil {
		return s, fmt.Errorf("cluster: IngressChannel: %w", err)
	}
	if s.egress, err = aeron.ParseChannelURI(cmp.Or(cfg.EgressChannel, "aeron:ipc")); err != nil {
		return s, fmt.Errorf("cluster: EgressChannel: %w", err)
	}
	switch {
	case s.ingress.Media() == "ipc" && cfg.IngressEndpoints != "":
		return s, errors.New("cluster: an IPC IngressChannel takes no IngressEndpoints")
	case s.egress.Get("reliable") == "false" || s.egress.Get("tether") == "false":
		return s, errors.New("cluster: an EgressChannel with reliable=false or tether=false would lose replies")
	case cfg.IngressEndpoints != "":
		if s.members, err = parseMembers(s.ingress, cfg.IngressEndpoints); err != nil {
			return s, fmt.Errorf("cluster: IngressEndpoints: %w", err)
		}
	}
	if s.ingress.Media() == "udp" && cfg.EgressChannel == "" {
		s.egress, err = s.routeBack(ctx)
	}
	return s, err
}

// ingressChannels returns the channels on which members may be asked for a session.
func (s *settings) ingressChannels() (channels []string) {
	for _, m := range s.members {
		channels = append(channels, m.channel)
	}
	if channels == nil {
		return []string{s.ingress.String()}
	}
	return channels
}

// routeBack returns a channel to this host from the members. It prefers an address that is
// not the loopback's, since one member may be on this host and the next leader on another.
func (s *settings) routeBack(ctx context.Context) (back aeron.ChannelURI, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	for _, channel := range s.ingressChannels() {
		to, _ := aeron.ParseChannelURI(channel) // it was made from one
		found, failure := route.Back(ctx, to)
		if err = failure; err != nil {
			continue
		}
		back = found
		if address, _ := netip.ParseAddrPort(back.Get("endpoint")); !address.Addr().IsLoopback() {
			break
		}
	}
	if back.Media() != "udp" {
		return back, fmt.Errorf("cluster: Config needs an EgressChannel, since no route to a member is known: %w", err)
	}
	return back, nil
}

// maxMembers is far more than a cluster has. It bounds the publications that a list can cause.
const maxMembers = 256

// parseMembers reads a list of ingress endpoints, and gives each a copy of the ingress channel.
func parseMembers(ingress aeron.ChannelURI, list string) (members []member, err error) {
	for entry := range strings.SplitSeq(list, ",") {
		name, endpoint, _ := strings.Cut(entry, "=")
		id, err := strconv.ParseInt(strings.TrimSpace(name), 10, 32)
		if endpoint = strings.TrimSpace(endpoint); err != nil || id < 0 || endpoint == "" {
			return nil, fmt.Errorf("%q is not of the form ID=HOST:PORT", entry)
		}
		channel := ingress.WithEndpoint(endpoint)
		switch {
		case channel.Err() != nil:
			return nil, fmt.Errorf("member %d: %w", id, channel.Err())
		case slices.ContainsFunc(members, func(m member) bool { return m.id == int32(id) }):
			return nil, fmt.Errorf("member %d is listed twice", id)
		case len(members) == maxMembers:
			return nil, fmt.Errorf("more than %d members", maxMembers)
		}
		members = append(members, member{int32(id), channel.String()})
	}
	return members, nil
}

// leaderChannel returns the leader's ingress channel, from a list that the cluster has sent.
func leaderChannel(ingress aeron.ChannelURI, list string, leaderID int32) (string, error) {
	members, err := parseMembers(ingress, list)
	if err != nil {
		return "", fmt.Errorf("the cluster's list of endpoints: %w", err)
	}
	i := slices.IndexFunc(members, func(m member) bool { return m.id == leaderID })
	if i < 0 {
		return "", fmt.Errorf("the cluster's list of endpoints, %q, lacks its leader, member %d", list, leaderID)
	}
	return members[i].channel, nil
}
