package settings

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aeron/aeron/internal/units"
)

// This file lets aeronmd start wherever upstream's C driver does. That driver
// clamps a number to its bounds, reads only the start of many values, falls back
// to the default for a value that it cannot read, and leaves several conflicts
// between settings for a later channel to run into.

// A lenientValue can say what the C driver makes of a text that parse refuses.
type lenientValue interface {
	// likeC returns a text that parse accepts, or "" for the default. It reports
	// false if the C driver does not start either.
	likeC(text string) (string, bool)
}

// LikeC returns the value that upstream's C driver would use for text, in a form
// that Set accepts; "" stands for the default. It returns text itself if Set
// reads it as the C driver does, or if both refuse it.
func (s Setting) LikeC(text string) string {
	_, isArguments := s.value.(arguments) // Set may accept these and read a mask differently
	if v, ok := s.value.(lenientValue); ok && (isArguments || s.Set(&Config{}, text) != nil) {
		if replacement, ok := v.likeC(text); ok {
			return replacement
		}
	}
	return text
}

// The parts of a number that the C driver reads; it ignores what follows them.
var cNumbers = [...]*regexp.Regexp{
	units.Integer:  regexp.MustCompile(`^([+-]?\d+)()`),
	units.Size:     regexp.MustCompile(`(?i)^\+?(\d+)(k|m|g|$)`),
	units.Duration: regexp.MustCompile(`(?i)^\+?(\d+)(s$|[mun](?:s|.?$)|$)`),
}

var cMultiples = [...]map[string]int64{
	units.Size:     {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30},
	units.Duration: {"u": 1e3, "m": 1e6, "s": 1e9},
}

// readLikeC reads a number of any size, and brings it within r's bounds.
func readLikeC(r units.Range, text string) (int64, bool) {
	n, err := units.Range{Kind: r.Kind, Min: math.MinInt64, Max: math.MaxInt64}.Parse(text)
	if err != nil {
		m := cNumbers[r.Kind].FindStringSubmatch(text)
		if m == nil {
			return 0, false
		}
		n, _ = strconv.ParseInt(m[1], 10, 64) // saturates
		multiple := cmp.Or(cMultiples[r.Kind][strings.ToLower(m[2][:min(len(m[2]), 1)])], 1)
		n = min(n, math.MaxInt64/multiple) * multiple
	}
	return min(max(n, r.Min), r.Max), true
}

func (n number) likeC(text string) (string, bool) {
	v, ok := readLikeC(n.Range, text)
	switch {
	case !ok:
		return "", true
	case n.Range == units.TermLength: // C starts with any length, and then fails each publication
		v = 1 << bits.Len64(uint64(v-1))
	case n.Multiple != 0 && n.Range != units.MTU:
		v -= v % n.Multiple
	}
	_, err := n.Parse(n.Format(v))
	return n.Format(v), err == nil
}

func (millis) likeC(text string) (string, bool) { //nolint:unparam // it implements lenientValue
	if v, ok := readLikeC(units.Range{Max: longest.Milliseconds()}, text); ok {
		return fmt.Sprint(v), true
	}
	return "", true
}

func (boolean) likeC(text string) (string, bool) { return BoolLikeC(text), true }

// BoolLikeC returns "true" or "false" if text starts with a word that the C
// driver knows, and otherwise "".
func BoolLikeC(text string) string {
	for _, word := range []string{"1", "on", "true", "0", "off", "false"} {
		if strings.HasPrefix(text, word) {
			v, _ := units.ParseBool(word)
			return strconv.FormatBool(v)
		}
	}
	return ""
}

func (c choiceWithFallback) likeC(string) (string, bool) { return c.fallback, true }

func (probability) likeC(text string) (string, bool) { //nolint:unparam // it implements lenientValue
	p, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(p) {
		return "", true
	}
	return fmt.Sprint(min(max(p, 0), 1)), true
}

var cPorts = regexp.MustCompile(`^\+?(\d+)\s+\+?(\d+)`)

func (p ports) likeC(text string) (string, bool) {
	m := cPorts.FindStringSubmatch(text)
	if m == nil {
		return "", false
	}
	if strings.Trim(m[1], "0") == "" && strings.Trim(m[2], "0") != "" {
		m[1] = "1" // port 0 cannot be given out
	}
	return m[1] + " " + m[2], true
}

// likeC drops unknown keys, and reads a mask as hexadecimal even without 0x.
func (a arguments) likeC(text string) (string, bool) {
	var pairs []string
	for pair := range strings.SplitSeq(text, "|") {
		key, number, _ := strings.Cut(pair, "=")
		switch name := strings.ToLower(strings.TrimSpace(key)); {
		case !slices.Contains(a, name):
			continue
		case name == "recv-msg-mask" && len(number) > 1 && !strings.Contains(strings.ToLower(number), "0x"),
			name == "recv-msg-mask" && len(number) == 1 && number > "9":
			number = "0x" + strings.TrimSpace(number)
		case name == "rate" && !parsesAsProbability(number):
			number, _ = probability{}.likeC(number)
		case name == "seed":
			if seed, ok := new(big.Int).SetString(number, 10); ok && seed.IsUint64() {
				number = fmt.Sprint(int64(seed.Uint64()))
			}
		}
		pairs = append(pairs, key+"="+number)
	}
	return strings.Join(pairs, "|"), true
}

func parsesAsProbability(text string) bool {
	_, ok := parseProbability(strings.TrimSpace(text))
	return ok
}

// Reconcile changes the settings of cfg that conflict with each other or with
// this machine in a way that does not stop the C driver. It returns a sentence
// for each change.
func Reconcile(cfg *Config) (changes []string) {
	r, err := fillDefaults(*cfg)
	if err != nil {
		return nil // Resolve reports it
	}
	change := func(field, text, reason string) {
		s := byField(field)
		changes = append(changes, fmt.Sprintf("%s is %q, but %s; using %s", s.Name, s.Get(&r.Config), reason, cmp.Or(text, "the default")))
		_ = s.Set(cfg, text) // Resolve checks the result
		_ = s.Set(&r.Config, text)
	}

	raise := func(field string, have, need int, needed string) {
		if have != 0 && have < need {
			change(field, fmt.Sprint(need), "must hold "+byField(needed).Name)
		}
	}
	raise("PublicationWindow", r.PublicationWindow, r.MTU, "MTU")
	raise("IPCPublicationWindow", r.IPCPublicationWindow, r.IPCMTU, "IPCMTU")
	raise("ReceiverWindow", r.ReceiverWindow, r.MTU, "MTU")
	// C compares with the size that Linux reports, which is twice the one asked for.
	raise("SocketSndBuf", r.SocketSndBuf, r.MTU, "MTU")
	raise("SocketRcvBuf", r.SocketRcvBuf, r.ReceiverWindow, "ReceiverWindow")

	low, high := int64(*r.ReservedSessionIDLow), int64(*r.ReservedSessionIDHigh)
	if fitted := min(max(high, low), low+maxReservedSessionIDs-1); fitted != high {
		change("ReservedSessionIDHigh", fmt.Sprint(fitted), "the range must hold from one id to half of them")
	}

	for field, i := range r.idles() {
		if _, err := i.New(); err != nil {
			change(field+".Args", i.argsLikeC(), err.Error())
		}
	}
	for _, t := range r.Threads() {
		// C refuses an index outside the cpuset, but not a processor that it cannot use.
		if _, err := r.Processor(t); err != nil && !r.CPUSetAffinity {
			change(t.cpuField, "", r.cpuFault(t).Error())
		}
	}
	for _, i := range r.injectors() {
		if i.missing && slices.Contains(r.Interceptors, i.name) {
			rest := slices.DeleteFunc(slices.Clone(r.Interceptors), func(name string) bool { return name == i.name })
			change("Interceptors", strings.Join(rest, ","), i.name+" needs "+byField(i.field).Name)
		}
	}
	return changes
}

// argsLikeC returns i's arguments as the C driver reads them, or "" if it cannot.
func (i Idle) argsLikeC() string {
	ranges := []units.Range{units.Time}
	if i.Name == "backoff" {
		ranges = []units.Range{units.Count, units.Count, units.Time, units.Time}
	}
	args := strings.Split(i.Args, "-")
	if len(args) < len(ranges) {
		return ""
	}
	// From the last, because no sleep of a backoff is longer than the last argument.
	limit := int64(math.MaxInt64)
	for k, r := range slices.Backward(ranges) {
		n, ok := readLikeC(r, args[k])
		if !ok {
			return ""
		}
		if r.Kind == units.Duration {
			limit = min(limit, n)
			n = limit
		}
		args[k] = r.Format(n)
	}
	return strings.Join(args[:len(ranges)], "-")
}
