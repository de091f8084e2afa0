package params

import (
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/uri"
)

// longest bounds durations, so that adding one to a clock cannot overflow.
const longest = 10 * 365 * 24 * time.Hour

// reader takes values from a URI and remembers the first error.
type reader struct {
	uri     uri.URI
	channel *Channel
	err     error
}

func (r *reader) fail(code command.ErrorCode, format string, args ...any) {
	if r.err == nil {
		r.err = r.channel.errorf(code, format, args...)
	}
}

// text returns the validated value of key, or "" if it is absent or invalid.
func (r *reader) text(key string, code command.ErrorCode) string {
	value, err := r.uri.Value(key)
	if err != nil {
		r.fail(code, "%w", err)
	}
	return value
}

func (r *reader) flag(key string, absent bool) bool {
	if value := r.text(key, command.CodeGeneric); value != "" {
		return value == "true"
	}
	return absent
}

func (r *reader) duration(key string, absent time.Duration) time.Duration {
	d, _ := number(r, key, absent)
	return min(d, longest)
}

// number returns the value of key and true, or else absent and false.
func number[T ~int | ~int32 | ~int64](r *reader, key string, absent T) (T, bool) {
	if r.text(key, command.CodeGeneric) != "" {
		if n, ok := r.uri.Number(key); ok {
			return T(n), true
		}
	}
	return absent, false
}

// compound parses the value of key into dst, which it leaves alone if there is none.
func compound[T any](r *reader, key string, code command.ErrorCode, parse func(string) (T, error), dst *T) {
	if value := r.text(key, code); value != "" {
		*dst, _ = parse(value) // text has checked it
	}
}
