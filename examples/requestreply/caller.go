package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aeron/aeron"
)

// caller makes one call at a time.
type caller struct {
	requests *aeron.ExclusivePublication
	replies  *aeron.Subscription
	calls    int
}

func dial(ctx context.Context, client *aeron.Client, at channels) (*caller, error) {
	replies, err := client.AddSubscription(ctx, at.replies.String(), replyStream)
	if err != nil {
		return nil, err
	}
	channel := at.requests.WithResponseCorrelationID(replies.RegistrationID())
	requests, err := client.AddExclusivePublication(ctx, channel.String(), requestStream)
	if err != nil {
		replies.Close()
		return nil, err
	}
	return &caller{requests: requests, replies: replies}, nil
}

// call numbers its request, so that a late reply to an earlier one is not taken for its own.
func (c *caller) call(ctx context.Context, request string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c.calls++
	number := fmt.Sprint(c.calls, " ")
	if _, err := c.requests.Send(ctx, []byte(number+request)); err != nil {
		return "", err
	}
	for {
		var msg aeron.Message
		if err := c.replies.Receive(ctx, &msg); err != nil {
			return "", err
		}
		if reply, ok := strings.CutPrefix(string(msg.Data), number); ok {
			return reply, nil
		}
	}
}
