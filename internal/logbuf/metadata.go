package logbuf

import (
	"math"
	"time"

	"github.com/aeron/aeron/internal/shm"
)

// MetadataLength is the length of the page that ends a log file.
const MetadataLength = 4096

// Upstream's fields in the metadata page.
const (
	offTails            = 0 // per partition: term id in the high half, offset in the low
	offActiveTermCount  = 24
	offEndOfStream      = 128
	offConnected        = 136
	offActiveTransports = 140
	offRegistrationID   = 256
	offInitialTermID    = 264
	offHeaderLength     = 268
	offMTU              = 272
	offTermLength       = 276
	offPageSize         = 280
	offWindow           = 284 // then the receiver window, six socket sizes and max-resend
	offDefaultHeader    = 320
	offEntityTag        = 448 // then the response id, linger and two untethered timeouts
	offOptions          = 488 // eight one-byte flags
	offRevoked          = 496 // one byte, followed by the kind
	offUntetheredLinger = 500
)

// Our fields, in the half of the page that upstream leaves unused. Words that
// different parties write lie two cache lines apart, because lines are fetched
// in pairs.
const (
	offMagic            = 2048
	offForeignPublisher = 2052
	offForeignConsumer  = 2056
	offReason           = 2060
	offSelfCleaning     = 2064
	offNetwork          = 2068
	offFirstConsumer    = 2072
	offConsumerEdits    = 2080
	offCeiling          = 2088
	offAnnounce         = 2096
	offBlockerPID       = 2100
	offBlockerID        = 2104
	offAborted          = 2168
	offTrouble          = 2172
	offCleaner          = 2176
	offBlank            = 2184
	offDelivered        = 2304
	offMissed           = 2312
	offReaders          = 2432
	offWriters          = offReaders + waitersLength
	offSlotTable        = offWriters + waitersLength // to the end of the page

	// magic names this layout. A client that finds another treats the log as upstream's.
	magic = 0x32416f47 // "GoA2"
)

var _ = [MetadataLength - offSlotTable - shm.CacheLine]struct{}{}

// Kind says who writes a log.
type Kind uint8

// The kinds of log.
const (
	KindConcurrent Kind = iota
	KindExclusive
	KindImage
)

// Params describes a new log.
type Params struct {
	Kind           Kind
	RegistrationID int64 // of the add that made the log, or the image's correlation id
	SessionID      int32
	StreamID       int32
	InitialTermID  int32
	Position       int64 // where the stream starts
	TermLength     int
	MTU            int
	PageSize       int
	Window         int // how far a publisher may run ahead of its slowest consumer

	// Network is set for a UDP publication, whose sender maintains SetDelivered.
	Network bool
	// ForeignPublisher is set if the first publisher has no bell.
	ForeignPublisher bool
	// Sparse is set if the file is not wholly reserved. The limit then stays at
	// Position until SetCeiling raises it.
	Sparse bool

	// The rest is recorded for tools and upstream's accessors.
	ReceiverWindow               int
	SendBuffer, ReceiveBuffer    SocketBuffer
	MaxResend                    int
	EntityTag                    int64
	ResponseCorrelationID        int64
	Linger                       time.Duration
	UntetheredWindowLimit        time.Duration
	UntetheredLinger             time.Duration
	UntetheredResting            time.Duration
	Group, Response              bool
	Rejoin, Reliable, Tether     bool
	SignalEOS, SpiesAsConnection bool
}

// SocketBuffer records the size of a socket's buffer and the system's bounds.
type SocketBuffer struct{ Configured, Default, Max int }

// writeMetadata fills in a zeroed page.
func writeMetadata(m shm.Buffer, p *Params) {
	g := NewGeometry(p.InitialTermID, p.TermLength)
	// A start at the very end of the last term still belongs to that term.
	count := min(p.Position>>g.shift, math.MaxInt32)
	termID := p.InitialTermID + int32(count)
	offset := int(p.Position - count<<g.shift)
	// An idle tail is three terms behind its next use, which rotation relies on.
	m.PutInt64(tailOffset(count), rawTail(termID, offset))
	m.PutInt64(tailOffset(count+1), rawTail(termID-2, 0))
	m.PutInt64(tailOffset(count+2), rawTail(termID-1, 0))
	m.PutInt32(offActiveTermCount, int32(count))
	m.PutInt64(offEndOfStream, math.MaxInt64)
	m.PutInt64(offRegistrationID, p.RegistrationID)

	for i, v := range [...]int{
		int(p.InitialTermID), HeaderLength, p.MTU, p.TermLength, p.PageSize, p.Window, p.ReceiverWindow,
		p.SendBuffer.Configured, p.SendBuffer.Default, p.SendBuffer.Max,
		p.ReceiveBuffer.Configured, p.ReceiveBuffer.Default, p.ReceiveBuffer.Max, p.MaxResend,
	} {
		m.PutInt32(offInitialTermID+4*i, int32(v))
	}
	m.PutInt64(offDefaultHeader, wholeHead.with(0))
	for i, v := range [...]int32{int32(offset), p.SessionID, p.StreamID, p.InitialTermID} {
		m.PutInt32(offDefaultHeader+8+4*i, v)
	}
	for i, v := range [...]int64{
		p.EntityTag, p.ResponseCorrelationID,
		int64(p.Linger), int64(p.UntetheredWindowLimit), int64(p.UntetheredResting),
	} {
		m.PutInt64(offEntityTag+8*i, v)
	}
	for i, v := range [...]bool{
		p.Group, p.Response, p.Rejoin, p.Reliable, p.Sparse, p.SignalEOS, p.SpiesAsConnection, p.Tether,
	} {
		m[offOptions+i] = byte(bit(v))
	}
	m[offRevoked+1] = byte(p.Kind)
	m.PutInt64(offUntetheredLinger, int64(p.UntetheredLinger))

	m.PutInt32(offMagic, magic)
	m.PutInt32(offForeignPublisher, bit(p.ForeignPublisher))
	m.PutInt32(offSelfCleaning, bit(p.Kind == KindExclusive && !p.ForeignPublisher))
	m.PutInt32(offNetwork, bit(p.Network))
	m.PutInt64(offBlank, p.Position+Partitions*int64(p.TermLength))
	m.PutInt64(offDelivered, p.Position)
	m.PutInt64(offCeiling, math.MaxInt64)
	if p.Sparse {
		m.PutInt64(offCeiling, p.Position)
	}
}

func tailOffset(termCount int64) int { return offTails + 8*int(uint64(termCount)%Partitions) }

func rawTail(termID int32, offset int) int64 { return int64(termID)<<32 | int64(uint32(offset)) }

func bit(v bool) int32 {
	if v {
		return 1
	}
	return 0
}
