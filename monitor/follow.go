package monitor

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/uri"
)

// driverCheckPeriod is how often a Follower checks that the driver is still running.
const driverCheckPeriod = 250 * time.Millisecond

// Message is a whole message that a [Follower] has copied, or its report of some that it has skipped.
type Message struct {
	StreamKey
	Position      int64 // just after the message, or after what was skipped
	ReservedValue int64
	Data          []byte // borrowed until the handler returns
	// Skipped is 0 for a message. Otherwise it counts the bytes of the stream, headers included, that were
	// gone before they could be copied.
	Skipped int64
}

// Follower copies a stream's messages out of the driver's logs. It is not a subscriber: no publisher connects to it
// or waits for it, however slow it is. What it is too late for, it skips and reports. It belongs to one goroutine.
type Follower struct {
	monitor  *Monitor
	file     *cnc.File // nil once closed
	channel  uri.URI
	streamID int32

	examined  map[int32]int64 // by counter id, the registration id of the last log that was examined
	logs      []*followedLog
	batch     batch
	checkedAt time.Time
}

// Follow starts to follow every session of a stream: from now, or from its start if it begins later.
//
// The channel selects the sessions. "aeron:ipc" is local publications, a UDP channel is what the driver receives for
// its subscribers, and a UDP channel after "aeron-spy:" is what it sends. Any endpoint, control or session-id that the
// channel has must match too; host names are not looked up, and match any host.
func (m *Monitor) Follow(channel string, streamID int32) (*Follower, error) {
	clean, err := uri.Clean(channel)
	if err != nil {
		return nil, err
	}
	file, err := m.open()
	if err != nil {
		return nil, err
	}
	f := &Follower{monitor: m, file: file, channel: clean, streamID: streamID, examined: map[int32]int64{}}
	if err := errors.Join(f.checkDriver(), f.discover(nil)); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Poll passes handler a batch from each session, and returns how many calls that took. It never waits. Once the driver
// has stopped and nothing is left, it fails with [ErrNoDriver].
//
// Call it every millisecond or so. A session that begins and ends between two calls is reported as skipped, provided
// that the driver has not yet reused its counters, which it may after a second.
func (f *Follower) Poll(handler func(Message)) (n int, err error) {
	if f.file == nil {
		return 0, fmt.Errorf("the follower is closed: %w", fs.ErrClosed)
	}
	deliver := func(m Message) {
		n++
		handler(m)
	}
	stopped := f.checkDriver() // first, so that the driver's last messages are read
	err = f.discover(deliver)
	moved := false
	f.logs = slices.DeleteFunc(f.logs, func(l *followedLog) bool {
		from := l.position
		finished := l.poll(&f.batch, deliver)
		if moved = moved || l.position != from; finished {
			err = errors.Join(err, l.log.Mapping().Unmap())
		}
		return finished
	})
	if n == 0 && !moved && err == nil {
		err = stopped
	}
	return n, err
}

// Sessions returns how many sessions are being followed.
func (f *Follower) Sessions() int { return len(f.logs) }

// Close unmaps the driver's files. Do not call it from a handler.
func (f *Follower) Close() error {
	if f.file == nil {
		return nil
	}
	err := f.file.Mapping.Unmap()
	for _, l := range f.logs {
		err = errors.Join(err, l.log.Mapping().Unmap())
	}
	f.file, f.logs = nil, nil
	return err
}

func (f *Follower) checkDriver() error {
	if time.Since(f.checkedAt) < driverCheckPeriod {
		return nil
	}
	// Our driver is Silent only while it is suspended, and IPC carries on without it.
	if d := f.monitor.driver(f.file); d.State != Running && (d.State != Silent || !d.Native) {
		return d.Err()
	}
	if f.file.Mapping.Replaced() {
		return fmt.Errorf("%w in %s: pid %d has gone", ErrNoDriver, f.monitor.dir, f.file.PID)
	}
	f.checkedAt = time.Now()
	return nil
}

// discover finds new logs by their position counters. deliver is nil on the first call.
func (f *Follower) discover(deliver func(Message)) error {
	table, wanted := f.file.Counters, counters.TypePublisherPosition
	if f.channel.Media == uri.UDP && !f.channel.Spy {
		wanted = counters.TypeReceiverPosition
	}
	for counter := range table.Records(wanted) {
		id := counter.RegistrationID()
		if id == 0 || f.examined[counter.ID()] == id { // upstream sets the id a moment after the counter appears
			continue
		}
		if s, ok := counters.ParseStreamLabel(table.Label(counter.ID())); ok && s.RegistrationID == id && f.selects(s) {
			l := &followedLog{table: table, counter: counter, stream: s, image: wanted == counters.TypeReceiverPosition}
			switch err := l.attach(f.monitor.dir, deliver == nil); {
			case err == nil:
				f.logs = append(f.logs, l)
			case errors.Is(err, fs.ErrPermission):
				return err
			case l.live():
				continue // the driver is still making the log, or has just deleted it
			case deliver != nil:
				l.position, _ = l.start()
				l.reported = l.position
				l.skipTo(counter.Get(), deliver)
			}
		}
		f.examined[counter.ID()] = id
	}
	return nil
}

func (f *Follower) selects(s counters.Stream) bool {
	channel, err := uri.Parse(s.Channel)
	if err != nil { // the label has cut it short
		channel.Media, _, _ = strings.Cut(strings.TrimPrefix(s.Channel, "aeron:"), "?")
	}
	session := f.channel.Get("session-id")
	return s.StreamID == f.streamID && channel.Media == f.channel.Media &&
		(session == "" || session == strconv.Itoa(int(s.SessionID))) &&
		(channel.Media == uri.IPC || mayBeAt(channel, f.channel, "endpoint") && mayBeAt(channel, f.channel, "control"))
}

// mayBeAt reports whether a channel's address under key may be the one that wanted gives, if it gives one.
func mayBeAt(channel, wanted uri.URI, key string) bool {
	want, err := uri.ParseAddress(wanted.Get(key))
	if err != nil {
		return true
	}
	have, err := uri.ParseAddress(channel.Get(key))
	if err != nil {
		return channel.Get("control-mode") == "manual" // its destinations are not recorded
	}
	a, aErr := netip.ParseAddr(want.Host)
	b, bErr := netip.ParseAddr(have.Host)
	sameHost := aErr != nil || bErr != nil || a == b || a.IsUnspecified() || b.IsUnspecified()
	return sameHost && (want.Port == have.Port || have.Port == 0)
}

// attach maps the log, and starts at its present end if fromNow is set.
func (l *followedLog) attach(dir string, fromNow bool) (err error) {
	if l.log, err = logbuf.Open(logPath(dir, l.image, l.stream.RegistrationID), false); err != nil {
		return err
	}
	start, known := l.start()
	if !known || l.log.RegistrationID() != l.stream.RegistrationID || l.log.SessionID() != l.stream.SessionID {
		err, l.log = errors.Join(errors.New("the driver is still setting it up"), l.log.Mapping().Unmap()), nil
		return err
	}
	l.position = start
	if end, _ := l.extent(); fromNow {
		l.position = max(start, end)
	}
	l.position &^= logbuf.FrameAlignment - 1
	l.reported = l.position
	return nil
}

// start returns the position at which the log began, if that is known yet.
func (l *followedLog) start() (position int64, known bool) {
	switch {
	case !l.image:
		channel, _ := uri.Parse(l.stream.Channel) // one that is cut short gives no numbers
		number := func(key string) int64 { n, _ := channel.Number(key); return n }
		return max(int64(int32(number("term-id")-number("init-term-id")))*number("term-length")+number("term-offset"), 0), true
	case l.log != nil && l.log.Extended():
		return max(l.log.ProducerPosition(), 0), true // our driver records it there
	}
	for subscriber := range l.subscribers() {
		label := l.table.Label(subscriber.ID())
		if joined, err := strconv.ParseInt(label[strings.LastIndex(label, "@")+1:], 10, 64); err == nil && (!known || joined < position) {
			position, known = joined, true
		}
	}
	return max(position, 0), known
}

func logPath(dir string, image bool, registrationID int64) string {
	folder := "publications"
	if image {
		folder = "images"
	}
	return filepath.Join(dir, folder, strconv.FormatInt(registrationID, 10)+".logbuffer")
}
