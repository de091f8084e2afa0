package workload

import (
	"bytes"
	"context"
	"fmt"

	"github.com/aeron/aeron"
)

// pattern fills msg with the bytes of the message with the given index.
func pattern(msg []byte, index, size int) []byte {
	msg = msg[:0]
	for i := range size {
		msg = append(msg, byte(index*131+index>>8+i*7+i>>8))
	}
	return msg
}

func (s *server) write(ctx context.Context, args arguments) ([]int64, error) {
	var msg []byte
	sizes := args.sizes()
	for i := range args.int("count") {
		msg = pattern(msg, i, sizes[i%len(sizes)])
		if _, err := s.outlets[0].Send(ctx, msg); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (s *server) check(ctx context.Context, args arguments) ([]int64, error) {
	var want []byte
	var got aeron.Message
	sizes := args.sizes()
	for i := range args.int("count") {
		if err := s.subs[0].Receive(ctx, &got); err != nil {
			return nil, fmt.Errorf("message %d: %w", i, err)
		}
		if want = pattern(want, i, sizes[i%len(sizes)]); !bytes.Equal(got.Data, want) {
			return nil, fmt.Errorf("message %d differs: got %d bytes, want %d", i, len(got.Data), len(want))
		}
	}
	return nil, nil
}
