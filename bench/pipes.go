//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/testkit/workload"
)

// A pipe is one end of a carrier of messages other than Aeron. Its calls block.
type pipe interface {
	send(message []byte) error
	flush() error
	receive(message []byte) (int, error)
	close()
}

type pipeMaker func(context.Context, *rig) (a, b pipe, err error)

const pipeMessage = 32 // bytes; a shorter message ends a round

// over is a side whose two ends are goroutines of this program. The second passes on every message
// if echo is set, and checks their order.
func over(label string, pipes pipeMaker, echo bool, first func(pipe, time.Duration) (func() result, error)) side {
	return side{label: label, open: func(ctx context.Context, r *rig) (trial, error) {
		a, b, err := pipes(ctx, r)
		if err != nil {
			return trial{}, err
		}
		r.inProcess, r.cleanups = true, append(r.cleanups, a.close, b.close)
		return trial{round: func(ctx context.Context, length time.Duration) (result, error) {
			var finish func() result
			errs := make(chan error, 2)
			go func() { errs <- drainPipe(b, echo) }()
			go func() {
				var err error
				finish, err = first(a, length)
				errs <- errors.Join(err, a.send([]byte{0}), a.flush())
			}()
			for range 2 {
				select {
				case err = <-errs:
				case <-ctx.Done():
					err = ctx.Err()
				}
				if err != nil {
					return result{}, err
				}
			}
			return finish(), nil
		}}, nil
	}}
}

func drainPipe(p pipe, echo bool) error {
	message := make([]byte, pipeMessage)
	for want := uint64(0); ; want++ {
		if n, err := p.receive(message); err != nil || n < pipeMessage {
			return err
		}
		if got := binary.LittleEndian.Uint64(message); got != want {
			return fmt.Errorf("got message %d, want %d", got, want)
		}
		if echo {
			if err := errors.Join(p.send(message), p.flush()); err != nil {
				return err
			}
		}
	}
}

func floodOver(label string, pipes pipeMaker) side {
	return over(label, pipes, false, func(p pipe, length time.Duration) (func() result, error) {
		const burst = 1024
		message, start, sent := make([]byte, pipeMessage), time.Now(), uint64(0)
		for ; sent%burst != 0 || time.Since(start) < length; sent++ {
			binary.LittleEndian.PutUint64(message, sent)
			if err := p.send(message); err != nil {
				return nil, err
			}
		}
		return func() result { return rateResult(float64(sent) / time.Since(start).Seconds()) }, nil
	})
}

func pingOver(label string, pipes pipeMaker) side {
	return over(label, pipes, true, func(p pipe, length time.Duration) (func() result, error) {
		var samples []int64
		for message, start := make([]byte, pipeMessage), time.Now(); samples == nil || time.Since(start) < length; {
			binary.LittleEndian.PutUint64(message, uint64(len(samples)))
			before := time.Now()
			if err := errors.Join(p.send(message), p.flush()); err != nil {
				return nil, err
			}
			if _, err := p.receive(message); err != nil {
				return nil, err
			}
			samples = append(samples, int64(time.Since(before)))
		}
		return func() result { return latencyResult(workload.Sorted(samples)) }, nil
	})
}

// A socket is a blocking descriptor, so the kernel wakes its reader as it would another process.
type socket int

func (s socket) send(message []byte) error {
	for {
		if _, err := unix.Write(int(s), message); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (s socket) receive(message []byte) (int, error) {
	for {
		if n, err := unix.Read(int(s), message); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

func (socket) flush() error { return nil }
func (s socket) close()     { unix.Close(int(s)) }

func unixPipes(context.Context, *rig) (a, b pipe, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	return socket(pair[0]), socket(pair[1]), err
}

func udpPipes(context.Context, *rig) (a, b pipe, err error) { return udpSockets() }

// udpSockets returns two loopback sockets that are connected to each other.
func udpSockets() (a, b socket, err error) {
	ports, err := freePorts(2)
	if err != nil {
		return 0, 0, err
	}
	open := func(local, remote int) (socket, error) {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		loopback := [4]byte{127, 0, 0, 1}
		return socket(fd), errors.Join(err,
			unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback, Port: local}),
			unix.Connect(fd, &unix.SockaddrInet4{Addr: loopback, Port: remote}))
	}
	a, errA := open(ports[0], ports[1])
	b, errB := open(ports[1], ports[0])
	if err = errors.Join(errA, errB); err != nil {
		a.close()
		b.close()
	}
	return a, b, err
}

// A channelPipe passes messages by value over buffered Go channels.
type channelPipe struct{ in, out chan channelMessage }

type channelMessage struct {
	data   [pipeMessage]byte
	length int
}

func channelPipes(context.Context, *rig) (a, b pipe, err error) {
	const capacity = 4096
	forth, back := make(chan channelMessage, capacity), make(chan channelMessage, capacity)
	return channelPipe{back, forth}, channelPipe{forth, back}, nil
}

func (p channelPipe) send(message []byte) error {
	var m channelMessage
	m.length = copy(m.data[:], message)
	p.out <- m
	return nil
}

func (p channelPipe) receive(message []byte) (int, error) {
	m := <-p.in
	return copy(message, m.data[:m.length]), nil
}

func (channelPipe) flush() error { return nil }
func (channelPipe) close()       {}
