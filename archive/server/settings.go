package server

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/suggest"
	"github.com/aeron/aeron/internal/units"
)

// ErrUnknownSetting means that [Config.Set] was given a name that neither this archive nor upstream's has.
var ErrUnknownSetting = errors.New("unknown setting")

// Setting describes a field of [Config] that can be set as text.
type Setting struct {
	Name    string // the property, which is upstream's wherever that has one
	Field   string
	Default string // empty if the feature is off by default, or the default is worked out

	value func(*Config) value
}

// Settings returns every setting.
func Settings() []Setting { return slices.Clone(settings) }

const prefix = "aeron.archive."

var (
	anySize      = units.Range{Kind: units.Size, Max: math.MaxInt64}
	positiveTime = units.Range{Kind: units.Duration, Min: 1, Max: math.MaxInt64}
	positive     = units.Range{Min: 1, Max: math.MaxInt32}
	// A stream id of -1 is itself, and not Zero.
	streamID = units.Int32
)

var settings = []Setting{
	{prefix + "dir", "Dir", "aeron-archive", func(c *Config) value { return text(&c.Dir, nil) }},
	{prefix + "mark.file.dir", "MarkFileDir", "", func(c *Config) value { return text(&c.MarkFileDir, nil) }},
	{prefix + "dir.delete.on.start", "DeleteDirOnStart", "false", func(c *Config) value { return flag(&c.DeleteDirOnStart) }},
	{prefix + "id", "ID", "", func(c *Config) value { return optionalID(&c.ID) }},
	{prefix + "file.sync.level", "Sync", "data", func(c *Config) value { return text(&c.Sync, parseSync) }},
	{prefix + "record.checksum", "Checksum", "frame", func(c *Config) value { return text(&c.Checksum, parseChecksum) }},
	{prefix + "replay.checksum", "ReplayChecksum", "none", func(c *Config) value { return text(&c.ReplayChecksum, parseUpstreamChecksum) }},
	{prefix + "retention.max.age", "MaxAge", "", func(c *Config) value { return age(&c.MaxAge) }},
	{prefix + "retention.max.bytes", "MaxBytes", "", func(c *Config) value { return number(&c.MaxBytes, anySize) }},
	{prefix + "segment.file.length", "SegmentLength", "128m", func(c *Config) value { return number(&c.SegmentLength, units.TermLength) }},
	{prefix + "file.io.max.length", "FileIOMaxLength", "1m", func(c *Config) value { return number(&c.FileIOMaxLength, units.TermLength) }},
	{prefix + "low.storage.space.threshold", "LowStorageThreshold", "128m", func(c *Config) value { return number(&c.LowStorageThreshold, anySize) }},

	{prefix + "control.channel", "ControlChannel", "", func(c *Config) value { return text(&c.ControlChannel, checkChannel("udp")) }},
	{prefix + "control.stream.id", "ControlStreamID", "10", func(c *Config) value { return number(&c.ControlStreamID, streamID) }},
	{prefix + "local.control.channel", "LocalControlChannel", "aeron:ipc?term-length=64k", func(c *Config) value { return text(&c.LocalControlChannel, checkChannel("ipc")) }},
	{prefix + "local.control.stream.id", "LocalControlStreamID", "10", func(c *Config) value { return number(&c.LocalControlStreamID, streamID) }},
	{prefix + "control.term.buffer.length", "ControlTermLength", "64k", func(c *Config) value { return number(&c.ControlTermLength, units.TermLength) }},
	{prefix + "control.mtu.length", "ControlMTU", "1408", func(c *Config) value { return number(&c.ControlMTU, units.MTU) }},
	{prefix + "recording.events.channel", "RecordingEventsChannel", "", func(c *Config) value { return text(&c.RecordingEventsChannel, checkChannel("")) }},
	{prefix + "recording.events.stream.id", "RecordingEventsStreamID", "30", func(c *Config) value { return number(&c.RecordingEventsStreamID, streamID) }},

	{prefix + "replication.channel", "ReplicationChannel", "", func(c *Config) value { return text(&c.ReplicationChannel, checkChannel("")) }},
	{prefix + "control.response.channel", "ControlResponseChannel", "", func(c *Config) value { return text(&c.ControlResponseChannel, checkChannel("")) }},
	{prefix + "control.response.stream.id", "ControlResponseStreamID", "20", func(c *Config) value { return number(&c.ControlResponseStreamID, streamID) }},
	{prefix + "message.timeout", "MessageTimeout", "10s", func(c *Config) value { return number(&c.MessageTimeout, positiveTime) }},

	{prefix + "max.concurrent.recordings", "MaxRecordings", "1024", func(c *Config) value { return number(&c.MaxRecordings, units.Count) }},
	{prefix + "max.concurrent.replays", "MaxReplays", "1024", func(c *Config) value { return number(&c.MaxReplays, units.Count) }},
	{prefix + "connect.timeout", "ConnectTimeout", "5s", func(c *Config) value { return number(&c.ConnectTimeout, positiveTime) }},
	{prefix + "session.liveness.check.interval", "PingInterval", "1s", func(c *Config) value { return number(&c.PingInterval, positiveTime) }},
	{prefix + "replay.linger.timeout", "ReplayLinger", "5s", func(c *Config) value { return number(&c.ReplayLinger, units.Time) }},
	{"aeron.driver.timeout", "DriverTimeout", "10000", func(c *Config) value { return milliseconds(&c.DriverTimeout) }},
}

// Get returns the setting's value in c as text, or "" if it is unset.
func (s Setting) Get(c *Config) string { return s.value(c).get() }

// Set sets one setting, named as a property, such as aeron.archive.dir, or as a variable, such as
// AERON_ARCHIVE_DIR. An empty value restores the default. A name that is not known gives [ErrUnknownSetting].
// To load whole files of upstream's properties, use [Config.Load].
func (c *Config) Set(name, value string) error {
	i := slices.IndexFunc(settings, func(s Setting) bool { return s.Name == property(name) })
	if i < 0 {
		var names []string
		for _, s := range settings {
			names = append(names, s.Name)
		}
		nearest, _ := suggest.Nearest(property(name), append(names, upstreamNames()...))
		return fmt.Errorf("%w %q; the nearest is %s", ErrUnknownSetting, name, nearest)
	}
	if err := settings[i].value(c).set(strings.TrimSpace(value)); err != nil {
		return fmt.Errorf("%s is %q, but %w", name, value, err)
	}
	return nil
}

// property returns the property that a name stands for.
func property(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimSpace(name), "_", "."))
}

// value is a field of a Config, as text. An empty text is the field's zero value.
type value struct {
	get func() string
	set func(string) error
	// settle, if it is set, replaces Zero by 0.
	settle func()
}

// resolve gives an unset field its default. It checks any other by formatting and parsing it,
// so that Go values and text have the same limits.
func (v value) resolve(defaultText string) error {
	text := cmp.Or(v.get(), defaultText)
	if err := v.set(text); err != nil {
		return fmt.Errorf("is %q, but %w", text, err)
	}
	if v.settle != nil {
		v.settle()
	}
	return nil
}

// field returns the value of a field, given how to write and read what is not its zero value.
func field[T comparable](p *T, format func(T) string, parse func(string) (T, error)) value {
	var unset T
	return value{
		get: func() string {
			if *p == unset {
				return ""
			}
			return format(*p)
		},
		set: func(s string) (err error) {
			v := unset
			if s != "" {
				if v, err = parse(s); err != nil {
					return err
				}
			}
			*p = v
			return nil
		},
	}
}

func text[T ~string](p *T, parse func(string) (T, error)) value {
	if parse == nil {
		parse = func(s string) (T, error) { return T(s), nil }
	}
	return field(p, func(v T) string { return string(v) }, parse)
}

func flag(p *bool) value { return field(p, func(bool) string { return "true" }, units.ParseBool) }

func number[T ~int | ~int32 | ~int64](p *T, r units.Range) value {
	hasZero := r.Min == 0
	v := field(p, func(n T) string {
		if hasZero && n == Zero {
			n = 0
		}
		return r.Format(int64(n))
	}, func(s string) (T, error) {
		n, err := r.Parse(s)
		if hasZero && n == 0 {
			n = Zero
		} else if n == 0 && err == nil {
			err = errors.New("takes a number other than 0")
		}
		return T(n), err
	})
	if hasZero {
		v.settle = func() { *p = max(*p, 0) }
	}
	return v
}

func optionalID(p **int64) value {
	return field(p, func(id *int64) string { return fmt.Sprint(*id) }, func(s string) (*int64, error) {
		id, err := units.Int64.Parse(s)
		if id == -1 { // upstream's way to ask for a new one
			return nil, nil
		}
		return &id, err
	})
}

func milliseconds(p *time.Duration) value {
	return field(p, func(d time.Duration) string { return fmt.Sprint(d.Milliseconds()) }, func(s string) (time.Duration, error) {
		ms, err := positive.Parse(s)
		return time.Duration(ms) * time.Millisecond, err
	})
}

// age reads a long duration: one in Go's form, or a number of days.
func age(p *time.Duration) value {
	return field(p, time.Duration.String, func(s string) (time.Duration, error) {
		scale := int64(1)
		s = strings.NewReplacer(" ", "", "days", "d", "day", "d", "Days", "d", "D", "d", "H", "h").Replace(s) // but M may mean months
		if days, ok := strings.CutSuffix(s, "d"); ok {
			s, scale = days+"h", 24
		}
		d, err := time.ParseDuration(s)
		if err != nil || d < 0 || int64(d) > math.MaxInt64/scale {
			return 0, errors.New("takes a duration such as 90m, 12h or 7d")
		}
		return d * time.Duration(scale), nil
	})
}

func parseSync(s string) (SyncLevel, error) {
	for i, level := range []SyncLevel{SyncNone, SyncData, SyncAll} {
		if strings.EqualFold(s, string(level)) || s == fmt.Sprint(i) {
			return level, nil
		}
	}
	return "", errors.New("takes none, data or all, which upstream calls 0, 1 and 2")
}

// parseChecksum also reads the names of upstream's classes, such as io.aeron.archive.checksum.Crc32c.
func parseChecksum(s string) (Checksum, error) {
	fold := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, "-", "")) }
	for _, sum := range []Checksum{NoChecksum, CRC32, CRC32C, FrameChecksum} {
		if fold(s[strings.LastIndexByte(s, '.')+1:]) == fold(string(sum)) {
			return sum, nil
		}
	}
	return "", errors.New("takes frame, CRC-32C, CRC-32 or none")
}

func parseUpstreamChecksum(s string) (Checksum, error) {
	if sum, err := parseChecksum(s); err == nil && sum != FrameChecksum {
		return sum, nil
	}
	return "", errors.New("takes CRC-32C, CRC-32 or none")
}
