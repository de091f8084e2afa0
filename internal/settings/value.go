package settings

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/units"
)

// A value converts between one kind of Config field and text. The errors of
// parse start with "takes".
type value interface {
	parse(text string, field reflect.Value) error
	format(field reflect.Value) string
	String() string // what it takes
}

func takes(v value) error { return errors.New("takes " + v.String()) }

// number is a field of any integer type, or a pointer to one.
type number struct{ units.Range }

var (
	length   = number{units.Length}
	duration = number{units.Range{Kind: units.Duration, Max: int64(longest)}}
	period   = number{units.Range{Kind: units.Duration, Min: int64(time.Microsecond), Max: int64(longest)}}
	count    = number{units.Count}
	positive = integer(1, math.MaxInt32)
	cpu      = integer(NotPinned, maxProcessors-1)
)

// maxProcessors is how many processors an affinity mask holds.
const maxProcessors = 1024

// longest bounds durations, so that adding a few to a clock cannot overflow.
const longest = 10 * 365 * 24 * time.Hour

func integer(lo, hi int64) number { return number{units.Range{Min: lo, Max: hi}} }
func size(lo, hi int64) number    { return number{units.Range{Kind: units.Size, Min: lo, Max: hi}} }

func powerOfTwo(lo, hi, trailer int64) number {
	return number{units.Range{Kind: units.Size, Min: lo + trailer, Max: hi + trailer, PowerOfTwo: true, Trailer: trailer}}
}

func (n number) parse(text string, field reflect.Value) error {
	r := n.Range
	if r.Kind == units.Duration {
		r.Max = math.MaxInt64 // people write the largest number for "never"
	}
	v, err := r.Parse(text)
	if err != nil {
		return err
	}
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	} else if v == 0 {
		v = Zero
	}
	field.SetInt(min(v, n.Max))
	return nil
}

func (n number) format(field reflect.Value) string {
	switch {
	case field.Kind() == reflect.Pointer && field.IsNil():
		return ""
	case field.Kind() == reflect.Pointer:
		return n.Format(field.Elem().Int())
	case field.Int() == Zero || field.Int() == 0:
		return "0"
	}
	return n.Format(field.Int())
}

// millis is a duration whose bare numbers are milliseconds.
type millis struct{ number }

func (m millis) parse(text string, field reflect.Value) error {
	if _, err := strconv.ParseUint(text, 10, 64); err == nil {
		text += "ms"
	}
	return m.number.parse(text, field)
}

func (millis) String() string { return "milliseconds, or a duration with its unit" }

// boolean is a bool field. An inverted one holds the opposite of its setting,
// so that the default is the zero value.
type boolean struct{ inverted bool }

var yesNo, inverted = boolean{}, boolean{inverted: true}

func (b boolean) parse(text string, field reflect.Value) error {
	v, err := units.ParseBool(text)
	if err == nil {
		field.SetBool(v != b.inverted)
	}
	return err
}

func (b boolean) format(field reflect.Value) string {
	return strconv.FormatBool(field.Bool() != b.inverted)
}

func (boolean) String() string { return "true or false" }

// path is the name of a file, in which every character counts.
type path struct{ freeText }

// freeText is any string.
type freeText struct{}

func (freeText) parse(text string, field reflect.Value) error { field.SetString(text); return nil }
func (freeText) format(field reflect.Value) string            { return field.String() }
func (freeText) String() string                               { return "text" }

// choice is one of a list of names. Each element is a name, then its other
// spellings, separated by spaces. Case and a Java package do not matter.
type choice []string

func (c choice) find(text string) (string, bool) {
	text = text[strings.LastIndexByte(text, '.')+1:]
	fold := strings.NewReplacer("-", "", "_", "")
	for _, spellings := range c {
		names := strings.Fields(spellings)
		if slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(fold.Replace(n), fold.Replace(text)) }) {
			return names[0], true
		}
	}
	return "", false
}

func (c choice) parse(text string, field reflect.Value) error {
	name, ok := c.find(text)
	if !ok {
		return takes(c)
	}
	field.SetString(name)
	return nil
}

func (choice) format(field reflect.Value) string { return field.String() }

func (c choice) String() string {
	names := make([]string, len(c))
	for i, spellings := range c {
		names[i] = strings.Fields(spellings)[0]
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// choiceWithFallback is a choice for which upstream's C driver takes any unknown
// name to mean fallback, or the default if that is empty.
type choiceWithFallback struct {
	choice
	fallback string
}

// probability is a float64 from 0 to 1.
type probability struct{}

func parseProbability(text string) (float64, bool) {
	p, err := strconv.ParseFloat(text, 64)
	return p, err == nil && p >= 0 && p <= 1
}

func (p probability) parse(text string, field reflect.Value) error {
	v, ok := parseProbability(text)
	if !ok {
		return takes(p)
	}
	field.SetFloat(v)
	return nil
}

func (probability) format(field reflect.Value) string { return fmt.Sprint(field.Float()) }
func (probability) String() string                    { return "a number from 0 to 1" }

// list is a []string, written with commas. If of is set, the elements are from it.
type list struct{ of choice }

func (l list) parse(text string, field reflect.Value) error {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		if l.of != nil {
			var ok bool
			if item, ok = l.of.find(item); !ok {
				return takes(l)
			}
		}
		items = append(items, item)
	}
	field.Set(reflect.ValueOf(items))
	return nil
}

func (list) format(field reflect.Value) string {
	items, _ := reflect.TypeAssert[[]string](field)
	return strings.Join(items, ",")
}

func (l list) String() string {
	if l.of != nil {
		return "a comma-separated list of " + l.of.String()
	}
	return "a comma-separated list"
}

// validator is Config.Terminate.
type validator struct{ choice }

func (v validator) parse(text string, field reflect.Value) error {
	switch name, _ := v.find(text); name {
	case "allow":
		field.Set(reflect.ValueOf(func([]byte) bool { return true }))
	case "deny":
		field.SetZero()
	default:
		return takes(v)
	}
	return nil
}

func (validator) format(field reflect.Value) string {
	if field.IsNil() {
		return "deny"
	}
	return "allow"
}

// ports is a PortRange.
type ports struct{}

func (p ports) parse(text string, field reflect.Value) error {
	ends := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t-,:", r) })
	if len(ends) != 2 {
		return takes(p)
	}
	low, errLow := strconv.ParseUint(ends[0], 10, 16)
	high, errHigh := strconv.ParseUint(ends[1], 10, 16)
	if errLow != nil || errHigh != nil || low > high || low == 0 && high != 0 {
		return takes(p)
	}
	field.Set(reflect.ValueOf(PortRange{uint16(low), uint16(high)}))
	return nil
}

func (ports) format(field reflect.Value) string {
	if field.IsZero() {
		return ""
	}
	r, _ := reflect.TypeAssert[PortRange](field)
	return fmt.Sprint(r.Low, r.High)
}

func (ports) String() string { return "two ports, low then high, such as 20000 20100" }

// arguments is a pointer to a struct of numbers, written as key=value pairs
// joined by "|". Its elements are the keys of the struct's fields, in order.
type arguments []string

func (a arguments) parse(text string, field reflect.Value) error {
	args := reflect.New(field.Type().Elem())
	for pair := range strings.SplitSeq(strings.Trim(text, "| "), "|") {
		key, number, _ := strings.Cut(pair, "=")
		i := slices.Index(a, strings.ToLower(strings.TrimSpace(key)))
		if i < 0 || !parseArgument(strings.TrimSpace(number), args.Elem().Field(i)) {
			return takes(a)
		}
	}
	field.Set(args)
	return nil
}

func parseArgument(text string, arg reflect.Value) bool {
	if arg.CanFloat() {
		return probability{}.parse(text, arg) == nil
	}
	n, err := units.ParseInt(text)
	if arg.CanUint() {
		arg.SetUint(uint64(n))
		return err == nil
	}
	arg.SetInt(n)
	return err == nil && !arg.OverflowInt(n)
}

func (a arguments) format(field reflect.Value) string {
	if field.IsNil() {
		return ""
	}
	pairs := make([]string, len(a))
	for i, key := range a {
		arg := field.Elem().Field(i)
		pairs[i] = fmt.Sprintf("%s=%v", key, arg)
		if arg.CanUint() { // a mask, which upstream always reads as hexadecimal
			pairs[i] = fmt.Sprintf("%s=%#x", key, int64(arg.Uint()))
		}
	}
	return strings.Join(pairs, "|")
}

func (a arguments) String() string { return strings.Join(a, "=N|") + "=N" }
