package workload

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/idle"
)

// Protocol rises whenever the same command comes to mean different work, so that two builds are not compared unfairly.
const Protocol = 2

// A server is the state of the Go worker.
type server struct {
	config  aeron.Config
	client  *aeron.Client
	outlets []*outlet
	subs    []*aeron.Subscription
	crowd   []*aeron.Client
	heap    litter
}

var verbs = map[string]func(*server, context.Context, arguments) ([]int64, error){
	"thread":    (*server).thread,
	"publish":   (*server).publish,
	"subscribe": (*server).subscribe,
	"await":     (*server).await,
	"close":     (*server).closeStreams,
	"send":      (*server).send,
	"receive":   (*server).receive,
	"protocol":  (*server).protocol,
	"feed":      (*server).feed,
	"listen":    (*server).listen,
	"ping":      (*server).ping,
	"echo":      (*server).echo,
	"write":     (*server).write,
	"check":     (*server).check,
	"crowd":     (*server).addCrowd,
	"add":       (*server).timeAdds,
	"connect":   (*server).timeConnects,
	"count":     (*server).count,
}

// Serve is the Go worker. It connects to a driver and carries out commands until they end.
func Serve(ctx context.Context, config aeron.Config, commands io.Reader, replies io.Writer) error {
	client, err := aeron.Connect(ctx, config)
	if err != nil {
		return err
	}
	s := &server{config: config, client: client}
	defer func() {
		for _, c := range append(s.crowd, client) {
			c.Close()
		}
	}()
	lines := bufio.NewScanner(commands)
	for lines.Scan() {
		verb, rest, _ := strings.Cut(lines.Text(), " ")
		run, ok := verbs[verb]
		if !ok {
			return fmt.Errorf("unknown command %q", verb)
		}
		values, err := run(s, ctx, parseArguments(rest))
		if err != nil {
			return fmt.Errorf("%s: %w", verb, err)
		}
		if _, err := fmt.Fprintln(replies, join(values, " ")); err != nil {
			return err
		}
	}
	return lines.Err()
}

// arguments are the keys and values of one command. [Pair] writes them, so they are well formed.
type arguments map[string]string

func parseArguments(text string) arguments {
	args := arguments{}
	for field := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(field, "=")
		args[key] = value
	}
	return args
}

func (a arguments) int(key string) int {
	n, _ := strconv.Atoi(a[key])
	return n
}

func (a arguments) duration(key string) time.Duration { return time.Duration(a.int(key)) }

func (a arguments) stream() int32 { return int32(a.int("stream")) }

func (a arguments) sizes() []int { return a.list("sizes") }

func (a arguments) list(key string) (values []int) {
	for field := range strings.SplitSeq(a[key], ",") {
		n, _ := strconv.Atoi(field)
		values = append(values, n)
	}
	return values
}

func (a arguments) idle() idle.Strategy {
	switch a["idle"] {
	case Spin:
		return idle.Spin{}
	case Yield:
		return idle.Yield{}
	default:
		return idle.NewBackoff()
	}
}

func join[T int | int64](values []T, separator string) string {
	var text []byte
	for i, v := range values {
		if i > 0 {
			text = append(text, separator...)
		}
		text = strconv.AppendInt(text, int64(v), 10)
	}
	return string(text)
}

// inParallel runs n jobs, the first on the calling goroutine, and returns their results.
func inParallel(n int, job func(i int) (int64, error)) ([]int64, error) {
	results, errs := make([]int64, n), make([]error, n)
	var others sync.WaitGroup
	for i := 1; i < n; i++ {
		others.Go(func() { results[i], errs[i] = job(i) })
	}
	results[0], errs[0] = job(0)
	others.Wait()
	return results, errors.Join(errs...)
}

func (*server) protocol(context.Context, arguments) ([]int64, error) { return []int64{Protocol}, nil }

func (*server) thread(context.Context, arguments) ([]int64, error) {
	runtime.LockOSThread()
	path, err := os.Readlink("/proc/thread-self")
	if err != nil {
		return nil, err
	}
	id, err := strconv.ParseInt(filepath.Base(path), 10, 64)
	return []int64{id}, err
}

func (s *server) publish(ctx context.Context, args arguments) (_ []int64, err error) {
	o := &outlet{}
	if args["exclusive"] == "true" {
		o.exclusive, err = s.client.AddExclusivePublication(ctx, args["channel"], args.stream())
		o.publication = o.exclusive
	} else {
		o.concurrent, err = s.client.AddPublication(ctx, args["channel"], args.stream())
		o.publication = o.concurrent
	}
	s.outlets = append(s.outlets, o)
	return nil, err
}

func (s *server) subscribe(ctx context.Context, args arguments) ([]int64, error) {
	sub, err := s.client.AddSubscription(ctx, args["channel"], args.stream())
	s.subs = append(s.subs, sub)
	return nil, err
}

func (s *server) await(ctx context.Context, args arguments) ([]int64, error) {
	for _, o := range s.outlets {
		if err := o.WaitConnected(ctx); err != nil {
			return nil, err
		}
	}
	for _, sub := range s.subs {
		for sub.ImageCount() < args.int("images") {
			select {
			case <-s.client.Done():
				return nil, s.client.Err()
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(time.Millisecond):
			}
		}
	}
	return nil, nil
}

func (s *server) closeStreams(context.Context, arguments) (_ []int64, err error) {
	for _, o := range s.outlets {
		err = errors.Join(err, o.Close())
	}
	for _, sub := range s.subs {
		err = errors.Join(err, sub.Close())
	}
	s.outlets, s.subs = nil, nil
	return nil, err
}
