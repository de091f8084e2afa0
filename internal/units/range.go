package units

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Range describes the numbers that a key accepts.
type Range struct {
	Kind       Kind
	Min, Max   int64
	PowerOfTwo bool  // the value, less Trailer, must be one
	Trailer    int64 // see PowerOfTwo
	Multiple   int64 // if set, the value must be a multiple of it
}

// Kind says how a number is written.
type Kind int

// The kinds of number.
const (
	Integer Kind = iota
	Size
	Duration
)

// The bounds of a term length and of an MTU, which Aeron's formats fix.
const (
	MinTermLength = 64 << 10
	MaxTermLength = 1 << 30
	MinMTU        = 64    // a frame header and one aligned unit of payload
	MaxMTU        = 65504 // the longest UDP payload that is a multiple of 32
)

// Ranges that channel parameters and driver settings have in common.
var (
	Int32      = Range{Min: math.MinInt32, Max: math.MaxInt32}
	Int64      = Range{Min: math.MinInt64, Max: math.MaxInt64}
	Count      = Range{Min: 0, Max: math.MaxInt32}
	Length     = Range{Kind: Size, Max: math.MaxInt32}
	Time       = Range{Kind: Duration, Max: math.MaxInt64}
	TermLength = Range{Kind: Size, Min: MinTermLength, Max: MaxTermLength, PowerOfTwo: true}
	MTU        = Range{Kind: Size, Min: MinMTU, Max: MaxMTU, Multiple: 32}
	TTL        = Range{Max: 255}
	MaxResend  = Range{Min: 1, Max: 256}
)

// Parse reads a number within the range.
func (r Range) Parse(s string) (n int64, err error) {
	switch r.Kind {
	case Size:
		n, err = parseSize(s)
	case Duration:
		var d time.Duration
		d, err = ParseDuration(s)
		n = int64(d)
	case Integer:
		n, err = ParseInt(s)
	}
	body := n - r.Trailer
	if err != nil || n < r.Min || n > r.Max ||
		r.PowerOfTwo && body&(body-1) != 0 || r.Multiple != 0 && n%r.Multiple != 0 {
		return 0, fmt.Errorf("takes %s", r)
	}
	return n, nil
}

// Format writes n in the form that every driver reads.
func (r Range) Format(n int64) string {
	switch {
	case r.Kind == Size:
		return FormatSize(n)
	case r.Kind == Duration && n != 0:
		return FormatDuration(time.Duration(n))
	default:
		return strconv.FormatInt(n, 10)
	}
}

// String describes the range, as in "an integer from 1 to 256".
func (r Range) String() string {
	switch r {
	case Int32:
		return "a 32-bit integer"
	case Int64:
		return "a 64-bit integer"
	case Length:
		return "a size below 2g, such as 64k"
	}
	s := [...]string{Integer: "an integer", Size: "a size", Duration: "a duration in ns, us, ms or s"}[r.Kind]
	switch {
	case r.Max < math.MaxInt32:
		s += " from " + r.Format(r.Min) + " to " + r.Format(r.Max)
	case r.Min != 0 || r.Kind == Integer:
		s += " of at least " + r.Format(r.Min)
	}
	switch {
	case r.Trailer != 0:
		s += " that is a power of two plus " + r.Format(r.Trailer)
	case r.PowerOfTwo:
		s += " that is a power of two"
	case r.Multiple != 0:
		s += " that is a multiple of " + r.Format(r.Multiple)
	}
	return s
}
