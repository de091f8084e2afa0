package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron"
)

// streamFlags are the flags that pub and sub share.
type streamFlags struct {
	channel        string
	stream         int32
	binary, framed bool
}

func (f *streamFlags) register(cmd *cobra.Command) {
	f.registerStream(cmd)
	f.registerFormat(cmd)
}

// registerFormat adds only the flags that say where messages end.
func (f *streamFlags) registerFormat(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.binary, "binary", false, "carry any bytes, without regard to where messages end")
	flags.BoolVar(&f.framed, "framed", false, "carry any bytes, each message after its length as a 32-bit big-endian integer")
	cmd.MarkFlagsMutuallyExclusive("binary", "framed")
}

// registerStream adds only the flags that name the stream.
func (f *streamFlags) registerStream(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.channel, "channel", "c", "aeron:ipc", "the channel's `URI`")
	cmd.Flags().VarP(newDecimal(&f.stream, 1001), "stream", "s", "the stream's `id`")
}

// connect checks the channel, and then connects to the driver.
func (f *streamFlags) connect(cmd *cobra.Command, g *globals) (*aeron.Client, error) {
	if _, err := aeron.ParseChannelURI(f.channel); err != nil {
		return nil, usageError{err}
	}
	return connect(cmd.Context(), aeron.Config{
		Dir: g.dir, ClientName: cmd.CommandPath(), Logger: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)),
	})
}

// checkCount checks the flag --count, whose default of 0 means no limit.
func checkCount(cmd *cobra.Command, count int64) error {
	if cmd.Flags().Changed("count") && count < 1 {
		return usagef("--count is %d, but takes a number of messages from 1 up", count)
	}
	return nil
}

const prefixLength = 4 // of a message under --framed

// cut takes the first message from input and returns the bytes it took up, or 0
// if it has not all arrived. An earlier call found no line feed in input[:seen].
func (f *streamFlags) cut(input []byte, seen int, atEnd bool, limits messageLimits) (msg []byte, n int, err error) {
	length := len(input) // of the message, as far as is known
	switch {
	case len(input) == 0:
	case f.binary:
		n = min(len(input), limits.unfragmented)
		return input[:n], n, nil
	case f.framed:
		if length = 0; len(input) >= prefixLength {
			length = int(binary.BigEndian.Uint32(input))
		}
		if len(input) >= prefixLength+length {
			msg, n = input[prefixLength:prefixLength+length], prefixLength+length
		} else if atEnd {
			err = errors.New("the input ends in the middle of it")
		}
	default:
		if i := bytes.IndexByte(input[seen:], '\n'); i >= 0 {
			msg, n, length = input[:seen+i], seen+i+1, seen+i
		} else if atEnd {
			msg, n = input, len(input)
		}
	}
	if length > limits.longest {
		return nil, 0, fmt.Errorf("it is longer than %d bytes, an eighth of the term; set a larger term-length in the channel (messages stop at 16 MiB), or use --binary", limits.longest)
	}
	return msg, n, err
}

type messageLimits struct{ unfragmented, longest int }

// appendMessage is the reverse of cut.
func (f *streamFlags) appendMessage(output, msg []byte) []byte {
	switch {
	case f.binary:
		return append(output, msg...)
	case f.framed:
		return append(binary.BigEndian.AppendUint32(output, uint32(len(msg))), msg...)
	default:
		return append(append(output, msg...), '\n')
	}
}

// interrupted reports whether err is only the end of ctx.
func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, ctx.Err())
}
