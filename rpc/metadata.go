package rpc

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/aeron/aeron/internal/duplex"
)

// MaxMetadataLength is the most metadata that a call may have: its keys and values, and four bytes for each pair.
const MaxMetadataLength = 16 << 10

// Metadata travels with a call, beside its request. OpenTelemetry's propagation.MapCarrier has the same
// underlying type, so either converts to the other.
type Metadata map[string]string

type (
	outgoingKey struct{}
	callKey     struct{}
)

// outgoing is the metadata of a context, encoded once for all its calls.
type outgoing struct {
	pairs   Metadata
	encoded []byte
	err     error
}

// WithMetadata returns a context whose calls carry md, as well as the metadata of an earlier WithMetadata.
// A handler's context does not pass on what it has received.
func WithMetadata(ctx context.Context, md Metadata) context.Context {
	out := &outgoing{pairs: Metadata{}}
	if earlier, ok := ctx.Value(outgoingKey{}).(*outgoing); ok {
		maps.Copy(out.pairs, earlier.pairs)
	}
	maps.Copy(out.pairs, md)
	for _, key := range slices.Sorted(maps.Keys(out.pairs)) {
		for _, text := range [...]string{key, out.pairs[key]} {
			out.encoded = append(binary.LittleEndian.AppendUint16(out.encoded, uint16(len(text))), text...)
		}
	}
	if len(out.encoded) > MaxMetadataLength {
		out.err = fmt.Errorf("%w: %d bytes of metadata, where the limit is %d", ErrTooLong, len(out.encoded), MaxMetadataLength)
	}
	return context.WithValue(ctx, outgoingKey{}, out)
}

func outgoingMetadata(ctx context.Context) ([]byte, error) {
	if out, ok := ctx.Value(outgoingKey{}).(*outgoing); ok {
		return out.encoded, out.err
	}
	return nil, nil
}

// IncomingMetadata returns a copy of the metadata of the call that a handler's context belongs to, or nil if there is none.
func IncomingMetadata(ctx context.Context) Metadata {
	call, ok := ctx.Value(callKey{}).(*serverCall)
	if !ok || len(call.metadata) == 0 {
		return nil
	}
	md := Metadata{}
	_ = parseMetadata(call.metadata, md) // it was checked on arrival
	return md
}

// parseMetadata checks encoded metadata, and stores it in md unless that is nil.
func parseMetadata(b []byte, md Metadata) error {
	for len(b) > 0 {
		var pair [2][]byte
		for i := range pair {
			if len(b) < 2 || int(binary.LittleEndian.Uint16(b)) > len(b)-2 {
				return duplex.Garbled("the metadata ends inside a pair")
			}
			end := 2 + int(binary.LittleEndian.Uint16(b))
			pair[i], b = b[2:end], b[end:]
		}
		if md != nil {
			md[string(pair[0])] = string(pair[1])
		}
	}
	return nil
}

// Addr is a caller's address. Over UDP its Endpoint field has a host:port, and on a secure channel its Name
// field has the name in the certificate of the caller's driver.
type Addr = duplex.Addr

// Caller returns the address of the connection that a handler's context belongs to, or the zero Addr.
func Caller(ctx context.Context) Addr {
	if call, ok := ctx.Value(callKey{}).(*serverCall); ok {
		return call.conn.link.Remote
	}
	return Addr{}
}
