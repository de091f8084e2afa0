// Package uri is the grammar of channel URIs and the table of their parameters.
//
// The driver uses [Parse], which accepts whatever upstream's clients send. The
// client uses [Clean], which also checks every key and value, and rewrites the
// values in a form that all drivers read alike.
package uri

import (
	"fmt"
	"strings"
)

// MaxLength is the most bytes that a URI may have.
const MaxLength = 4095

// The media.
const (
	UDP = "udp"
	IPC = "ipc"
)

const (
	scheme    = "aeron:"
	spyPrefix = "aeron-spy:"
	example   = "aeron:udp?endpoint=host:port|term-length=64k"
)

// URI is a channel split into its parts.
type URI struct {
	Spy    bool
	Media  string  // UDP or IPC
	Params []Param // in order; a key may repeat unless the URI is clean
}

// Param is one key and its value.
type Param struct{ Key, Value string }

// Parse splits s. It drops surrounding space and puts keys in lower case, but
// keeps unknown keys and does not look at values.
func Parse(s string) (URI, error) {
	if len(s) > MaxLength {
		return URI{}, fmt.Errorf("channel is %d bytes long, and the limit is %d: %s", len(s), MaxLength, s[:MaxLength])
	}
	var u URI
	head, query, _ := strings.Cut(s, "?")
	head = strings.ToLower(strings.TrimSpace(head))
	head, u.Spy = strings.CutPrefix(head, spyPrefix)
	head, isAeron := strings.CutPrefix(strings.TrimSpace(head), scheme)
	u.Media = strings.TrimSpace(head)
	if !isAeron || u.Media != UDP && u.Media != IPC {
		return URI{}, fmt.Errorf("invalid channel %q: write it as aeron:ipc or %s", s, suggestForm(s))
	}
	pairs := strings.Split(query, "|")
	for i, pair := range pairs {
		key, value, hasValue := strings.Cut(pair, "=")
		key = strings.ToLower(strings.TrimSpace(key))
		switch {
		case key == "" && !hasValue:
		case key == "" || !hasValue && i < len(pairs)-1:
			return URI{}, fmt.Errorf("invalid channel %q: %q is not key=value, as in %s", s, pair, example)
		default:
			u.Params = append(u.Params, Param{key, strings.TrimSpace(value)})
		}
	}
	return u, nil
}

// suggestForm shows the right way to write what was typed like a URL.
func suggestForm(s string) string {
	_, rest, _ := strings.Cut(s, "://")
	rest, _, _ = strings.Cut(rest, "?")
	if a, err := ParseAddress(strings.TrimRight(rest, "/ ")); err == nil {
		return "aeron:udp?endpoint=" + a.String()
	}
	return example
}

// Get returns the first value of key, or "" if there is none.
func (u URI) Get(key string) string {
	for _, p := range u.Params {
		if p.Key == key {
			return p.Value
		}
	}
	return ""
}

// String joins the parts again.
func (u URI) String() string {
	var b strings.Builder
	if u.Spy {
		b.WriteString(spyPrefix)
	}
	b.WriteString(scheme + u.Media)
	separator := "?"
	for _, p := range u.Params {
		b.WriteString(separator + p.Key + "=" + p.Value)
		separator = "|"
	}
	return b.String()
}
