package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/idle"
)

type client struct {
	session        *cluster.Session
	sizes          []int
	msg            []byte
	sent, received uint64
	sum            uint64 // of the replies' words, so that they are read
}

func runClient(cfg driver.Config, endpoints string, sizes []string) error {
	ctx := context.Background()
	d, err := driver.Launch(ctx, cfg)
	if err != nil {
		return err
	}
	driverClient, err := aeron.Connect(ctx, aeron.Config{Dir: d.Dir(), DriverTimeout: stopped})
	if err != nil {
		return err
	}
	c := &client{msg: make([]byte, 64<<10)}
	for _, size := range sizes {
		c.sizes = append(c.sizes, number(size))
	}
	c.session, err = cluster.Connect(ctx, driverClient, cluster.Config{
		IngressEndpoints: endpoints, EgressChannel: "aeron:udp?endpoint=127.0.0.1:0", Timeout: stopped})
	for in := bufio.NewScanner(os.Stdin); err == nil && in.Scan(); {
		var answer []int64
		if words := strings.Fields(in.Text()); words[0] == "flood" {
			answer, err = c.flood(uint64(number(words[1])), time.Duration(number(words[2])))
		} else {
			answer, err = c.ping(ctx, time.Duration(number(words[1])))
		}
		if err == nil {
			fmt.Println(strings.Trim(fmt.Sprint(answer), "[]"))
		}
	}
	if err == nil {
		return io.EOF
	}
	return err
}

func (c *client) next() []byte {
	binary.LittleEndian.PutUint64(c.msg, c.sent)
	return c.msg[:c.sizes[c.sent%uint64(len(c.sizes))]]
}

func (c *client) onReply(reply []byte) error {
	if len(reply) != c.sizes[c.received%uint64(len(c.sizes))] || binary.LittleEndian.Uint64(reply) != c.received {
		return fmt.Errorf("reply %d is %x", c.received, reply)
	}
	for ; len(reply) >= 8; reply = reply[8:] {
		c.sum += binary.LittleEndian.Uint64(reply)
	}
	c.received++
	return nil
}

func (c *client) flood(window uint64, length time.Duration) ([]int64, error) {
	const batch = 256
	pause, onReply := idle.NewBackoff(), c.onReply
	first, start := c.sent, time.Now()
	for sending := true; sending || c.received < c.sent; sending = time.Since(start) < length {
		work := 0
		for ; sending && work < batch && c.sent-c.received < window; work++ {
			if err := c.session.Offer(c.next()); aeron.Retryable(err) {
				break
			} else if err != nil {
				return nil, err
			}
			c.sent++
		}
		n, err := c.session.Poll(onReply, batch)
		if err != nil {
			return nil, err
		}
		pause.Idle(work + n)
	}
	return []int64{int64(c.sent - first), int64(time.Since(start))}, nil
}

func (c *client) ping(ctx context.Context, length time.Duration) (times []int64, err error) {
	var reply []byte
	for start := time.Now(); time.Since(start) < length; {
		sentAt := time.Now()
		if err := c.session.Send(ctx, c.next()); err != nil {
			return nil, err
		}
		c.sent++
		if reply, err = c.session.Receive(ctx, reply); err != nil {
			return nil, err
		}
		if err := c.onReply(reply); err != nil {
			return nil, err
		}
		times = append(times, int64(time.Since(sentAt)))
	}
	return times, nil
}
