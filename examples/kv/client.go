package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster"
)

// client sends commands to the store, one at a time.
type client struct {
	driver  *aeron.Client
	cfg     cluster.Config
	out     io.Writer
	session *cluster.Session
	number  int // of the latest request
}

// connect opens a session, unless there is one that has not ended.
func (c *client) connect(ctx context.Context) error {
	if c.session != nil && c.session.Err() == nil {
		return nil
	}
	c.close()
	session, err := cluster.Connect(ctx, c.driver, c.cfg)
	if err == nil {
		leader, _ := session.Leader()
		fmt.Fprintf(c.out, "connected; node %d leads\n", leader)
		c.session = session
	}
	return err
}

func (c *client) close() {
	if c.session != nil {
		c.session.Close()
	}
}

// call returns the store's answer to a command, which takes effect once even if the leader changes. After an error it may have, or not.
func (c *client) call(ctx context.Context, command string) (string, error) {
	if err := c.connect(ctx); err != nil {
		return "", err
	}
	c.number++
	prefix := fmt.Sprint(c.number, " ")
	err := c.session.Send(ctx, []byte(prefix+command))
	for err == nil {
		var reply []byte
		reply, err = c.session.Receive(ctx, nil)
		if change, ok := errors.AsType[*cluster.LeaderChange](err); ok {
			fmt.Fprintf(c.out, "node %d leads now\n", change.LeaderID)
			err = c.session.Send(ctx, []byte(prefix+command))
		} else if answer, ok := strings.CutPrefix(string(reply), prefix); ok && err == nil {
			return answer, nil
		}
	}
	return "", err
}
