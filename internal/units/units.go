// Package units reads and writes the sizes, durations, integers and booleans
// of channel URIs and driver settings. It accepts the usual spellings, such as
// 64k and 64KiB, and writes a form that every Aeron driver understands.
//
// Its errors say what was expected, starting with "takes", so that a caller
// can put the name of the key in front.
package units

import (
	"errors"
	"math/big"
	"strconv"
	"strings"
	"time"
)

var (
	errSize     = errors.New("takes a size in bytes, with an optional k, m or g, such as 64k")
	errDuration = errors.New("takes a duration in ns, us, ms or s, such as 500ms or 60s")
	errInteger  = errors.New("takes an integer")
	errBool     = errors.New("takes true or false")
)

var sizeUnits = map[string]int64{
	"": 1, "b": 1,
	"k": 1 << 10, "kb": 1 << 10, "kib": 1 << 10, "ki": 1 << 10,
	"m": 1 << 20, "mb": 1 << 20, "mib": 1 << 20, "mi": 1 << 20,
	"g": 1 << 30, "gb": 1 << 30, "gib": 1 << 30, "gi": 1 << 30,
	"t": 1 << 40, "tb": 1 << 40, "tib": 1 << 40, "ti": 1 << 40,
}

// A lone "m" is absent on purpose: it means minutes in Go and milliseconds to
// the C driver.
var durationUnits = map[string]int64{
	"": 1, "ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9, "sec": 1e9,
}

// parseSize reads a count of bytes. Every multiple is a power of 1024.
func parseSize(s string) (int64, error) {
	n, ok := scaled(s, sizeUnits)
	if !ok {
		return 0, errSize
	}
	return n, nil
}

// ParseDuration reads a duration. A bare number is in nanoseconds.
func ParseDuration(s string) (time.Duration, error) {
	n, ok := scaled(s, durationUnits)
	if !ok {
		return 0, errDuration
	}
	return time.Duration(n), nil
}

// scaled reads a number and a unit whose product is a whole int64.
func scaled(s string, units map[string]int64) (int64, bool) {
	const longest = 40
	s = strings.TrimSpace(s)
	suffix := strings.TrimLeft(s, "0123456789.")
	number := s[:len(s)-len(suffix)]
	unit, ok := units[strings.ToLower(strings.TrimSpace(suffix))]
	// In some countries "65.536" means 65536, so a fraction needs a larger unit, as in 1.5k.
	if !ok || len(number) > longest || unit == 1 && strings.Contains(number, ".") {
		return 0, false
	}
	r, ok := new(big.Rat).SetString(number)
	if !ok {
		return 0, false
	}
	r.Mul(r, new(big.Rat).SetInt64(unit))
	return r.Num().Int64(), r.IsInt() && r.Num().IsInt64()
}

// ParseInt reads a signed decimal or 0x hexadecimal integer. A leading zero
// does not mean octal.
func ParseInt(s string) (int64, error) {
	s = strings.TrimSpace(s)
	base := 10
	if strings.Contains(strings.ToLower(s), "0x") {
		base = 0
	}
	n, err := strconv.ParseInt(s, base, 64)
	if err != nil {
		return 0, errInteger
	}
	return n, nil
}

// ParseBool reads true, on, yes or 1, and their opposites, in any case.
func ParseBool(s string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(s)) {
	case "true", "on", "yes", "1":
		return true, nil
	case "false", "off", "no", "0":
		return false, nil
	}
	return false, errBool
}

// FormatSize writes n with the largest multiple that divides it.
func FormatSize(n int64) string { return format(n, 1024, "", "k", "m", "g") }

// FormatDuration writes d in the largest unit that divides it.
func FormatDuration(d time.Duration) string { return format(int64(d), 1000, "ns", "us", "ms", "s") }

func format(n, step int64, suffixes ...string) string {
	for n != 0 && n%step == 0 && len(suffixes) > 1 {
		n, suffixes = n/step, suffixes[1:]
	}
	return strconv.FormatInt(n, 10) + suffixes[0]
}
