package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"github.com/aeron/aeron"
)

// server keeps one reply publication for each caller, that is, for each image of the requests.
type server struct {
	client *aeron.Client
	at     channels

	mu      sync.Mutex
	replies map[*aeron.Image]*aeron.ExclusivePublication
}

// serve answers requests until ctx ends.
func serve(ctx context.Context, client *aeron.Client, at channels) error {
	s := &server{client: client, at: at, replies: map[*aeron.Image]*aeron.ExclusivePublication{}}
	requests, err := client.AddSubscriptionWith(ctx, at.requests.String(), requestStream,
		aeron.SubscriptionConfig{OnUnavailableImage: s.forget})
	if err != nil {
		return err
	}
	defer requests.Close() // which ends every image; the driver still delivers the replies

	onRequest := func(request []byte, h *aeron.Header) error {
		return cmp.Or(s.answer(ctx, requests.ImageBySessionID(h.SessionID()), request), ctx.Err())
	}
	for ctx.Err() == nil {
		err := requests.Consume(ctx, onRequest)
		switch {
		case errors.Is(err, ctx.Err()):
		case requests.Err() != nil:
			return requests.Err()
		default:
			log.Print(err) // a gap or a failed reply does not stop the server
		}
	}
	return nil
}

func (s *server) answer(ctx context.Context, caller *aeron.Image, request []byte) (err error) {
	// A stop does not cut a reply short. The deadline bounds how long one caller can hold up the rest.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	if caller == nil || caller.IsClosed() {
		return nil
	}
	pub := s.replies[caller]
	if pub == nil {
		channel := s.at.replies.WithResponseCorrelationID(caller.CorrelationID())
		if pub, err = s.client.AddExclusivePublication(ctx, channel.String(), replyStream); err != nil {
			return err
		}
		s.replies[caller] = pub
	}
	_, err = pub.Send(ctx, bytes.ToUpper(request))
	return err
}

func (s *server) forget(caller *aeron.Image) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pub := s.replies[caller]; pub != nil {
		pub.Close()
		delete(s.replies, caller)
	}
}
