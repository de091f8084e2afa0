//go:build linux

package main

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/testkit/workload"
)

// bare is a side that is a plain loop in this program.
func bare(label string, round func(time.Duration) (result, error)) side {
	return side{label: label, open: func(_ context.Context, r *rig) (trial, error) {
		r.inProcess = true
		return trial{round: func(_ context.Context, length time.Duration) (result, error) { return round(length) }}, nil
	}}
}

// onTwoCores runs a and b at once, each pinned to a core, and waits for both.
func onTwoCores(a, b func() error) error {
	errs := make(chan error)
	for core, work := range []func() error{a, b} {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			errs <- errors.Join(workload.Pin(0, core), work(), unix.SchedSetaffinity(0, &workload.Processors))
		}()
	}
	return errors.Join(<-errs, <-errs)
}

// copyMemory copies 1 KiB messages through as much memory as a default log has, on one core.
func copyMemory(length time.Duration) (result, error) {
	message, log := make([]byte, 1024), make([]byte, 3*4<<20)
	lap := func() (messages int) {
		for rest := log; len(rest) > 0; messages++ {
			rest = rest[copy(rest, message):]
		}
		return messages
	}
	lap() // takes the page faults
	start, messages := time.Now(), 0
	for messages == 0 || time.Since(start) < length {
		messages += lap()
	}
	return rateResult(float64(messages) / time.Since(start).Seconds()), nil
}

// bounceCacheLine times a word going to the other core and back.
func bounceCacheLine(length time.Duration) (result, error) {
	const trips, done = 16, -1 // one sample averages several trips, which hides the cost of the clock
	line := new(struct {
		_, _ [64]byte
		turn atomic.Int64 // odd while it is on its way out
		_, _ [64]byte
	})
	var samples []int64
	err := onTwoCores(func() error {
		defer line.turn.Store(done)
		for start, turn := time.Now(), int64(0); len(samples) == 0 || time.Since(start) < length; {
			before := time.Now()
			for range trips {
				line.turn.Store(turn + 1)
				for turn += 2; line.turn.Load() != turn; {
				}
			}
			samples = append(samples, int64(time.Since(before))/trips)
		}
		return nil
	}, func() error {
		for turn := int64(0); turn != done; turn = line.turn.Load() {
			if turn%2 == 1 {
				line.turn.Store(turn + 1)
			}
		}
		return nil
	})
	if err != nil {
		return result{}, err
	}
	return latencyResult(workload.Sorted(samples)), nil
}

// blastUDP sends over loopback with both offloads and no flow control, and counts what arrives.
func blastUDP(length time.Duration) (result, error) {
	const datagram, perBatch, socketBuffer = 32 + fullDatagram, 47, 4 << 20
	from, to, err := udpSockets()
	if err != nil {
		return result{}, err
	}
	defer from.close()
	defer to.close()
	quiet := unix.NsecToTimeval(int64(10 * time.Millisecond))
	if err := errors.Join(
		unix.SetsockoptInt(int(from), unix.IPPROTO_UDP, unix.UDP_SEGMENT, datagram),
		unix.SetsockoptInt(int(to), unix.IPPROTO_UDP, unix.UDP_GRO, 1),
		unix.SetsockoptInt(int(to), unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer),
		unix.SetsockoptTimeval(int(to), unix.SOL_SOCKET, unix.SO_RCVTIMEO, &quiet),
	); err != nil {
		return result{}, err
	}
	start, bytes := time.Now(), 0
	err = onTwoCores(func() (err error) {
		for batch := make([]byte, datagram*perBatch); err == nil && time.Since(start) < length; {
			err = from.send(batch)
		}
		return err
	}, func() error {
		for batch := make([]byte, 64<<10); time.Since(start) < length; {
			n, err := to.receive(batch)
			if err != nil && !errors.Is(err, unix.EAGAIN) {
				return err
			}
			bytes += max(n, 0)
		}
		return nil
	})
	return rateResult(float64(bytes) / datagram / length.Seconds()), err
}
