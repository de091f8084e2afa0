// Services is the worker of the benchmark's services/ cells. It is a module of its own, with the tests that
// run gRPC over aeronnet, so that gRPC and NATS stay out of the dependencies of Aeron's users.
//
//	services serve KIND ADDRESS
//	services load KIND ADDRESS CONNECTIONS CALLERS SIZE
//
// A server prints an empty line once it listens. The load reads a number of nanoseconds from each line of its input,
// works for that long, and answers with the operations done, the nanoseconds taken, and a sample of their times.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A kind is one way for two processes to talk.
type kind struct {
	// serve calls ready once it listens, and then never returns without an error.
	serve func(address string, ready func()) error
	dial  func(address string) (operation, error)
}

// An operation is a call that echoes its request, or a write of it.
type operation func(request []byte) error

var kinds = map[string]kind{
	"rpc":      {serveRPC, dialRPC},
	"grpc":     {serveGRPC, dialGRPC},
	"nats":     {serveNATS, dialNATS},
	"aeronnet": {serveSink(listenAeron), dialSink(dialAeron)},
	"socket":   {serveSink(listenSocket), dialSink(dialSocket)},
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) < 3 || kinds[args[1]].serve == nil {
		return errors.New("usage: services serve|load KIND ADDRESS [CONNECTIONS CALLERS SIZE]")
	}
	if path := os.Getenv("SERVICES_PROFILE"); path != "" {
		if err := profile(path + "." + args[0]); err != nil {
			return err
		}
	}
	k, address := kinds[args[1]], args[2]
	if args[0] == "serve" {
		return k.serve(address, func() { fmt.Println() })
	}
	var connections, callers, size int
	if _, err := fmt.Sscan(strings.Join(args[3:], " "), &connections, &callers, &size); err != nil {
		return err
	}
	operations := make([]operation, connections)
	for i := range operations {
		var err error
		if operations[i], err = k.dial(address); err != nil {
			return err
		}
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		length, err := strconv.ParseInt(lines.Text(), 10, 64)
		if err == nil {
			err = round(operations, callers, size, time.Duration(length))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// profile writes a CPU profile of the first three seconds.
func profile(path string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	time.AfterFunc(3*time.Second, pprof.StopCPUProfile)
	return pprof.StartCPUProfile(f)
}

// round has each caller work back to back, with a request that no other operation has.
func round(operations []operation, callers, size int, length time.Duration) error {
	times, errs := make([][]int64, callers), make([]error, callers)
	start := time.Now()
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			do, request := operations[i%len(operations)], bytes.Repeat([]byte{byte(i)}, size)
			var own []int64
			var err error
			for before := time.Since(start); err == nil && (before < length || own == nil); {
				binary.LittleEndian.PutUint64(request, uint64(before))
				err = do(request)
				after := time.Since(start)
				own, before = append(own, int64(after-before)), after
			}
			times[i], errs[i] = own, err
		})
	}
	running.Wait()
	took, all := time.Since(start), slices.Concat(times...)
	if err := errors.Join(errs...); err != nil {
		return err
	}
	const mostSamples = 10_000
	line := fmt.Append(nil, len(all), int64(took))
	for i := 0; i < len(all); i += len(all)/mostSamples + 1 {
		line = strconv.AppendInt(append(line, ' '), all[i], 10)
	}
	_, err := os.Stdout.Write(append(line, '\n'))
	return err
}

// echo makes an operation of a call, which must return its request.
func echo(call func(ctx context.Context, request []byte) ([]byte, error)) operation {
	return func(request []byte) error {
		reply, err := call(context.Background(), request)
		if err == nil && !bytes.Equal(reply, request) {
			err = errors.New("the reply differs from the request")
		}
		return err
	}
}
