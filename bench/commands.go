//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"time"
)

// openCommands is the side on which "aeron pub" and "aeron sub" carry 32-byte lines. Both start anew
// in each round, and that is part of the time.
func openCommands(ctx context.Context, r *rig) (trial, error) {
	dir, err := r.driver(ctx, ours, nil)
	if err != nil {
		return trial{}, err
	}
	stream := 0
	return trial{round: func(ctx context.Context, length time.Duration) (result, error) {
		const linesASecond = 20e6 // sets only how much input a round has
		lines := 1 + int(linesASecond*length.Seconds())
		input := bytes.Repeat([]byte("0123456789abcdef0123456789abcdef\n"), lines)
		stream++
		where := []string{"--dir", dir, "--channel", "aeron:ipc", "--stream", strconv.Itoa(stream)}
		pub := exec.CommandContext(ctx, r.aeron, append([]string{"pub"}, where...)...)
		sub := exec.CommandContext(ctx, r.aeron, append([]string{"sub", "--count", strconv.Itoa(lines)}, where...)...)
		output := &comparer{rest: input}
		pub.Stdin, sub.Stdout = bytes.NewReader(input), output

		start := time.Now()
		if err := sub.Start(); err != nil {
			return result{}, err
		}
		if err := errors.Join(pub.Run(), sub.Wait()); err != nil || len(output.rest) > 0 {
			return result{}, errors.Join(fmt.Errorf("%d bytes did not arrive", len(output.rest)), err)
		}
		elapsed := time.Since(start)
		result := rateResult(float64(lines) / elapsed.Seconds())
		for _, ended := range []*exec.Cmd{pub, sub} {
			result.figures[cpu] += float64(ended.ProcessState.UserTime()+ended.ProcessState.SystemTime()) / float64(elapsed)
		}
		return result, nil
	}}, nil
}

// A comparer accepts only the bytes that it expects.
type comparer struct{ rest []byte }

func (c *comparer) Write(b []byte) (int, error) {
	rest, ok := bytes.CutPrefix(c.rest, b)
	if !ok {
		return 0, errors.New("the output differs from the input")
	}
	c.rest = rest
	return len(b), nil
}
