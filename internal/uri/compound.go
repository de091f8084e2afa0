package uri

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/units"
)

var (
	errFlowControl = errors.New("takes max, min or tagged, then any of ,g:TAG/SIZE ,t:DURATION ,rrwm:N")
	errTags        = errors.New("takes a channel tag, and optionally a comma and an entity tag: integers other than -1")
)

// FlowControl is the value of the key "fc". Options that were not given are nil.
type FlowControl struct {
	Strategy      string // "max", "min" or "tagged"
	Tag           *int64
	MinSize       *int64
	Timeout       *time.Duration
	ResendWindows *int64
}

// ParseFlowControl reads a value such as "tagged,g:1001/3,t:2s".
func ParseFlowControl(s string) (FlowControl, error) {
	parts := strings.Split(strings.ToLower(s), ",")
	fc := FlowControl{Strategy: strings.TrimSpace(parts[0])}
	ok := fc.Strategy == "max" || fc.Strategy == "min" || fc.Strategy == "tagged"
	read := func(r units.Range, text string) *int64 {
		n, err := r.Parse(text)
		ok = ok && err == nil
		return &n
	}
	for _, option := range parts[1:] {
		switch name, value, _ := strings.Cut(option, ":"); strings.TrimSpace(name) {
		case "g":
			tag, size, hasSize := strings.Cut(value, "/")
			if strings.TrimSpace(tag) != "" || !hasSize {
				fc.Tag = read(units.Int64, tag)
			}
			if hasSize {
				fc.MinSize = read(units.Count, size)
			}
		case "t":
			fc.Timeout = new(time.Duration(*read(units.Time, value)))
		case "rrwm":
			fc.ResendWindows = read(units.Range{Min: 1, Max: math.MaxInt32}, value)
		default:
			ok = ok && strings.TrimSpace(option) == ""
		}
	}
	if !ok {
		return FlowControl{}, errFlowControl
	}
	return fc, nil
}

// String returns the form that ParseFlowControl reads.
func (fc FlowControl) String() string {
	s := fc.Strategy
	if fc.Tag != nil || fc.MinSize != nil {
		s += ",g:"
	}
	if fc.Tag != nil {
		s += fmt.Sprint(*fc.Tag)
	}
	if fc.MinSize != nil {
		s += fmt.Sprint("/", *fc.MinSize)
	}
	if fc.Timeout != nil {
		s += ",t:" + units.FormatDuration(*fc.Timeout)
	}
	if fc.ResendWindows != nil {
		s += fmt.Sprint(",rrwm:", *fc.ResendWindows)
	}
	return s
}

// NoTag stands for a tag that was not given.
const NoTag = -1

// Tags is the value of the key "tags".
type Tags struct {
	Channel int64 // names an endpoint
	Entity  int64 // names a publication
}

// ParseTags reads "channel[,entity]". Either may be left empty.
func ParseTags(s string) (Tags, error) {
	tags := Tags{NoTag, NoTag}
	channel, entity, _ := strings.Cut(s, ",")
	for tag, text := range map[*int64]string{&tags.Channel: channel, &tags.Entity: entity} {
		if strings.TrimSpace(text) == "" {
			continue
		}
		n, err := units.ParseInt(text)
		if err != nil || n == NoTag {
			return Tags{NoTag, NoTag}, errTags
		}
		*tag = n
	}
	if tags == (Tags{NoTag, NoTag}) {
		return tags, errTags
	}
	return tags, nil
}

// String returns the form that ParseTags reads.
func (t Tags) String() string {
	var s string
	if t.Channel != NoTag {
		s = fmt.Sprint(t.Channel)
	}
	if t.Entity != NoTag {
		s += fmt.Sprint(",", t.Entity)
	}
	return s
}
