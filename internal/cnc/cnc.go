// Package cnc is cnc.dat, the file through which clients and monitors find a driver: a header, then the command ring,
// the event buffer, the counters and the error log.
package cnc

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/aeron/aeron/internal/broadcast"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/ring"
	"github.com/aeron/aeron/internal/shm"
)

// FileName is the file's name in the Aeron directory.
const FileName = "cnc.dat"

// Version is the version of the layout, packed as major<<16 | minor<<8 | patch.
const Version = 0x0200

// Stopped is the heartbeat of a driver that has shut down.
const Stopped = -1

// Offsets in the header.
const (
	versionOffset  = 0 // 0 until the file is ready
	lengthsOffset  = 4 // of each section
	livenessOffset = 24
	startOffset    = 32
	pidOffset      = 40
	pageSizeOffset = 48
	backedOffset   = 124 // ours, as far as can be from upstream's fields: see counters.NewReader
	headerLength   = 128
)

// The sections, in the order in which they follow the header.
const (
	toDriver = iota
	toClients
	counterMetadata
	counterValues
	errorLog
	sectionCount
)

const minPageSize = 4096

var (
	// ErrNotReady means that a driver has not finished the file, or died before it did.
	ErrNotReady = errors.New("cnc.dat is not ready")
	// ErrInvalid means that the file is of another version, or damaged.
	ErrInvalid = errors.New("cnc.dat is not usable")
)

// File is a mapped cnc.dat. Its views stay valid while the File or its Mapping is reachable.
type File struct {
	Mapping   *shm.Mapping
	ToDriver  *ring.Ring // also the source of ids, and the home of the driver's heartbeat
	ToClients shm.Buffer // for package broadcast
	Counters  *counters.Reader
	ErrorLog  shm.Buffer // for package errlog

	Version        int32
	ClientLiveness time.Duration
	StartMs        int64
	PID            int64 // in the driver's own namespace
	PageSize       int
}

// Open maps the cnc.dat in dir and checks its layout, without waiting. A starting driver gives fs.ErrNotExist or
// ErrNotReady. Open does not tell whether the driver still lives: its heartbeat does.
func Open(dir string, writable bool) (*File, error) {
	m, err := shm.Open(filepath.Join(dir, FileName), writable)
	if err != nil {
		return nil, err
	}
	f, err := parse(m.Bytes())
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), m.Unmap())
	}
	f.Mapping = m
	return f, nil
}

func parse(b shm.Buffer) (*File, error) {
	if len(b) <= headerLength {
		return nil, ErrNotReady
	}
	version := b.LoadInt32(versionOffset) // pairs with Ready
	if version == 0 {
		return nil, ErrNotReady
	}
	if version>>16 != Version>>16 || version < Version {
		return nil, fmt.Errorf("%w: it has version %s, not %s", ErrInvalid, FormatVersion(version), FormatVersion(Version))
	}
	f, err := view(b)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	f.Version = version
	return f, nil
}

// FormatVersion spells out a packed version.
func FormatVersion(v int32) string { return fmt.Sprintf("%d.%d.%d", v>>16, uint8(v>>8), uint8(v)) }

// layout is the length of each section.
type layout [sectionCount]int

// offset returns where a section starts; for sectionCount, where the last one ends.
func (l layout) offset(section int) int {
	at := headerLength
	for _, n := range l[:section] {
		at += n
	}
	return at
}

func (l layout) check() error {
	for i, n := range l {
		// Nothing follows the error log, so its length cannot misalign anything.
		if n <= 0 || n > math.MaxInt32 || n%8 != 0 && i != errorLog {
			return fmt.Errorf("section lengths %v are not all positive multiples of 8 below 2 GiB", l)
		}
	}
	return errors.Join(ring.CheckLength(l[toDriver]), broadcast.CheckLength(l[toClients]))
}

func view(b shm.Buffer) (*File, error) {
	var l layout
	for i := range l {
		l[i] = int(b.Int32(lengthsOffset + 4*i))
	}
	if err := l.check(); err != nil {
		return nil, err
	}
	if end := l.offset(sectionCount); end > len(b) {
		return nil, fmt.Errorf("its sections need %d bytes, but it has %d", end, len(b))
	}
	section := func(i int) shm.Buffer { return b[l.offset(i):l.offset(i+1):l.offset(i+1)] }
	f := &File{
		ToClients: section(toClients), ErrorLog: section(errorLog),
		ClientLiveness: time.Duration(b.Int64(livenessOffset)), StartMs: b.Int64(startOffset), PID: b.Int64(pidOffset),
		PageSize: max(int(b.Int32(pageSizeOffset)), minPageSize), // 0 before upstream 1.48
	}
	var err error
	if f.ToDriver, err = ring.New(section(toDriver)); err != nil {
		return nil, err
	}
	f.Counters, err = counters.NewReader(section(counterMetadata), section(counterValues), b[backedOffset:headerLength])
	return f, err
}

// Native reports whether this module's driver made the file, and so whether the directory has our extensions.
func (f *File) Native() bool { return f.Mapping.Bytes().LoadInt32(backedOffset) != 0 }

// Heartbeat returns the driver's last sign of life in epoch milliseconds, or Stopped.
func (f *File) Heartbeat() int64 { return f.ToDriver.Heartbeat() }

// Terminate asks the driver to shut down, which its validator may silently refuse. The file must be writable.
func (f *File) Terminate(token []byte) error {
	c := command.Command{Type: command.TerminateDriver, ClientID: f.ToDriver.NextCorrelationID(), CorrelationID: -1, Token: token}
	return f.ToDriver.Write(int32(c.Type), c.Append(nil))
}
