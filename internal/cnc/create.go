package cnc

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/aeron/aeron/internal/broadcast"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/errlog"
	"github.com/aeron/aeron/internal/shm"
)

// Params shapes a new cnc.dat. The first two lengths include their trailers.
type Params struct {
	ToDriverLength      int
	ToClientsLength     int
	CounterValuesLength int
	ErrorLogLength      int
	PageSize            int
	ClientLiveness      time.Duration
	CounterReuseDelay   time.Duration
	Perm                fs.FileMode
}

// Owned is the driver's hold on the cnc.dat that it made: the File, and the writer of each section.
type Owned struct {
	*File
	Events    *broadcast.Transmitter
	Allocator *counters.Allocator
	System    *counters.System
	Errors    *errlog.Writer
}

// Create makes the cnc.dat in dir, with its system counters. Nobody can open it until Ready is called.
//
// The counters take up most of the file, but get their storage only as they are allocated. The rest gets it now.
func Create(dir string, p Params, nowMs int64) (*Owned, error) {
	values := p.CounterValuesLength / counters.ValueLength * counters.ValueLength
	l := layout{
		toDriver: p.ToDriverLength, toClients: p.ToClientsLength, errorLog: p.ErrorLogLength,
		counterValues: values, counterMetadata: values / counters.ValueLength * counters.MetadataLength,
	}
	if err := l.check(); err != nil {
		return nil, err
	}
	p.PageSize = max(p.PageSize, minPageSize)
	length := shm.Align(l.offset(sectionCount), p.PageSize)
	if length > math.MaxInt32 {
		return nil, fmt.Errorf("cnc.dat would be %d bytes long; the limit is 2 GiB", length)
	}
	m, err := shm.Create(filepath.Join(dir, FileName), length, p.Perm)
	if err != nil {
		return nil, err
	}
	o, err := initialize(m, l, p, nowMs)
	if err != nil {
		return nil, errors.Join(err, m.Unmap(), os.Remove(m.Path()))
	}
	return o, nil
}

func initialize(m *shm.Mapping, l layout, p Params, nowMs int64) (*Owned, error) {
	if err := m.Reserve(0, l.offset(counterMetadata)); err != nil {
		return nil, err
	}
	if err := m.Reserve(l.offset(errorLog), l[errorLog]); err != nil {
		return nil, err
	}
	b := m.Bytes()
	for i, n := range l {
		b.PutInt32(lengthsOffset+4*i, int32(n))
	}
	b.PutInt64(livenessOffset, int64(p.ClientLiveness))
	b.PutInt64(startOffset, nowMs)
	b.PutInt64(pidOffset, int64(os.Getpid()))
	b.PutInt32(pageSizeOffset, int32(p.PageSize))

	f, err := view(b)
	if err != nil {
		return nil, err
	}
	f.Mapping, f.Version = m, Version
	f.ToDriver.NextCorrelationID() // so that no client or resource gets id 0

	o := &Owned{File: f, Errors: errlog.NewWriter(f.ErrorLog)}
	o.Allocator = counters.NewAllocator(f.Counters, p.CounterReuseDelay, func(first, count int) error {
		if err := m.Reserve(l.offset(counterMetadata)+first*counters.MetadataLength, count*counters.MetadataLength); err != nil {
			return err
		}
		return m.Reserve(l.offset(counterValues)+first*counters.ValueLength, count*counters.ValueLength)
	})
	if o.System, err = o.Allocator.AllocateSystem(); err != nil {
		return nil, err
	}
	o.System[counters.BytesMapped].Set(int64(len(b)))
	o.Events, err = broadcast.NewTransmitter(f.ToClients)
	return o, err
}

// Ready stores the first heartbeat and opens the file to clients.
func (o *Owned) Ready(nowMs int64) {
	o.SetHeartbeat(nowMs)
	o.Mapping.Bytes().StoreInt32(versionOffset, Version)
}

// SetHeartbeat stores the time in epoch milliseconds, or Stopped.
func (o *Owned) SetHeartbeat(ms int64) { o.ToDriver.SetHeartbeat(ms) }

// RecordError counts an error and adds it to the log. It reports false if the log is full. Any goroutine may call it.
func (o *Owned) RecordError(nowMs int64, text string) bool {
	logged := o.Errors.Record(nowMs, text)
	o.System[counters.Errors].Add(1)
	return logged
}
