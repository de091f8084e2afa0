package aeron_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

// These benchmarks put both ends in one process, for the profiler. The figures
// that count come from bench/, across processes and beside upstream.

// A writer publishes messages numbered from 0 to n-1, and a reader checks them.
type (
	writer func(pub *aeron.ExclusivePublication, shared *aeron.Publication, msg []byte, n uint64)
	reader func(sub *aeron.Subscription, n uint64) (wrong bool)
)

func offerAll(pub *aeron.ExclusivePublication, _ *aeron.Publication, msg []byte, n uint64) {
	for seq := uint64(0); seq < n; {
		binary.LittleEndian.PutUint64(msg, seq)
		if _, err := pub.Offer(msg); err == nil {
			seq++
		}
	}
}

func offerShared(_ *aeron.ExclusivePublication, pub *aeron.Publication, msg []byte, n uint64) {
	for seq := uint64(0); seq < n; {
		binary.LittleEndian.PutUint64(msg, seq)
		if _, err := pub.Offer(msg); err == nil {
			seq++
		}
	}
}

func gatherAll(pub *aeron.ExclusivePublication, _ *aeron.Publication, msg []byte, n uint64) {
	for seq := uint64(0); seq < n; {
		binary.LittleEndian.PutUint64(msg, seq)
		if _, err := pub.OfferV(msg[:16], msg[16:]); err == nil {
			seq++
		}
	}
}

func batchAll(pub *aeron.ExclusivePublication, _ *aeron.Publication, msg []byte, n uint64) {
	batch := make([][]byte, 32)
	for i := range batch {
		batch[i] = make([]byte, len(msg))
	}
	for seq := uint64(0); seq < n; {
		for i, msg := range batch {
			binary.LittleEndian.PutUint64(msg, seq+uint64(i))
		}
		sent, _, _ := pub.OfferBatch(batch[:min(n-seq, 32)])
		seq += uint64(sent)
	}
}

func claimAll(pub *aeron.ExclusivePublication, _ *aeron.Publication, msg []byte, n uint64) {
	for seq := uint64(0); seq < n; {
		if claim, err := pub.TryClaim(len(msg)); err == nil {
			binary.LittleEndian.PutUint64(claim.Bytes(), seq)
			_ = claim.Commit()
			seq++
		}
	}
}

func sendAll(pub *aeron.ExclusivePublication, _ *aeron.Publication, msg []byte, n uint64) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for seq := range n {
		binary.LittleEndian.PutUint64(msg, seq)
		_, _ = pub.Send(ctx, msg)
	}
}

func pollAll(sub *aeron.Subscription, n uint64) bool {
	var s struct {
		_     [64]byte
		seq   uint64
		wrong bool
		_     [64]byte
	}
	handler := func(data []byte, _ *aeron.Header) {
		if binary.LittleEndian.Uint64(data) != s.seq {
			s.wrong = true
		}
		s.seq++
	}
	for s.seq < n {
		_, _ = sub.Poll(handler, 256)
	}
	return s.wrong
}

func receiveAll(sub *aeron.Subscription, n uint64) bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var m aeron.Message
	for seq := range n {
		if sub.Receive(ctx, &m) != nil || binary.LittleEndian.Uint64(m.Data) != seq {
			return true
		}
	}
	return false
}

func BenchmarkThroughput(b *testing.B) {
	for _, way := range []struct {
		name string
		writer
		reader
	}{
		{"Offer", offerAll, pollAll}, {"Shared", offerShared, pollAll}, {"OfferV", gatherAll, pollAll},
		{"OfferBatch", batchAll, pollAll}, {"TryClaim", claimAll, pollAll}, {"Send", sendAll, receiveAll},
		{"Messages", sendAll, messagesAll},
	} {
		for _, size := range []int{32, 100, 1024} {
			b.Run(fmt.Sprint(way.name, "/", size), func(b *testing.B) { benchmark(b, way.writer, way.reader, size) })
		}
	}
}

func benchmark(b *testing.B, write writer, read reader, size int) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	ctx := b.Context()
	d, err := driver.LaunchEmbedded(ctx, driver.Config{})
	must(err)
	defer d.Close()
	c, err := aeron.Connect(ctx, aeron.Config{Dir: d.Dir()})
	must(err)
	defer c.Close()
	sub, err := c.AddSubscription(ctx, "aeron:ipc", streamID)
	must(err)
	var (
		exclusive *aeron.ExclusivePublication
		shared    *aeron.Publication
	)
	if strings.Contains(b.Name(), "Shared") {
		shared, err = c.AddPublication(ctx, "aeron:ipc", streamID)
	} else {
		exclusive, err = c.AddExclusivePublication(ctx, "aeron:ipc", streamID)
	}
	must(err)
	b.SetBytes(int64(size))
	b.ResetTimer()
	go write(exclusive, shared, make([]byte, size, size+128), uint64(b.N))
	if read(sub, uint64(b.N)) {
		b.Fatal("a message was wrong")
	}
	b.StopTimer()
}

func messagesAll(sub *aeron.Subscription, n uint64) bool {
	seq := uint64(0)
	for m, err := range sub.Messages(context.Background()) {
		if err != nil || binary.LittleEndian.Uint64(m.Data) != seq {
			return true
		}
		if seq++; seq == n {
			break
		}
	}
	return false
}
