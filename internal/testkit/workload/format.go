package workload

import (
	"strconv"
	"time"
)

// ThreeDigits writes v to three significant digits, without an exponent.
func ThreeDigits(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// FormatRate writes a number of events a second, such as "41.2 M/s".
func FormatRate(perSecond float64) string { return scaled(perSecond, "/s", " k/s", " M/s", " G/s") }

// FormatTime writes a duration, such as "1.25 µs".
func FormatTime(d time.Duration) string { return scaled(float64(d), " ns", " µs", " ms", " s") }

func scaled(v float64, units ...string) string {
	for ; v >= 999.5 && len(units) > 1; units = units[1:] {
		v /= 1000
	}
	return ThreeDigits(v) + units[0]
}
