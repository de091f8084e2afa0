package cluster

import (
	"context"
	"fmt"

	"github.com/aeron/aeron"
)

// Connect opens a session with a cluster's leader, through a client of the driver. It asks any member that it can
// reach, follows a redirect, and tries again through an election, for as long as ctx and cfg.Timeout allow.
// Cancelling ctx afterwards does not affect the session.
func Connect(ctx context.Context, client *aeron.Client, cfg Config) (*Session, error) {
	settings, err := cfg.settings(ctx)
	if err != nil {
		return nil, err
	}
	s := &Session{
		client: client, cfg: settings, usesList: len(settings.members) > 0, admin: map[int64]chan error{},
		stopped: make(chan struct{}), wake: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	if err := s.subscribe(ctx); err != nil {
		return nil, err
	}
	h := &handshake{Session: s, patience: answerPatience}
	s.life, s.stop = context.WithCancelCause(context.Background())
	s.egress.dialing, s.egress.onMessage = h, s.onMessage
	if err := h.run(ctx); err != nil {
		s.stop(err)
		s.egress.subscription.Close()
		return nil, err
	}
	s.egress.dialing = nil
	go (&supervisor{Session: s}).run()
	return s, nil
}

// subscribe adds the egress subscription.
func (s *Session) subscribe(ctx context.Context) (err error) {
	channel := s.cfg.egress
	if channel.Media() == "udp" {
		channel = channel.With("rejoin", false) // to rejoin a stream would hide a gap in it
	}
	wake := func(*aeron.Image) { s.wakeSupervisor() }
	s.egress.subscription, err = s.client.AddSubscriptionWith(ctx, channel.String(), s.cfg.EgressStreamID,
		aeron.SubscriptionConfig{OnAvailableImage: wake, OnUnavailableImage: wake})
	if err != nil {
		return fmt.Errorf("cluster: EgressChannel: %w", err)
	}
	return nil
}
