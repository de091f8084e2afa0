package uri

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aeron/aeron/internal/units"
)

// A value is the syntax of one kind of parameter.
type value interface {
	clean(text string) (string, bool)
	String() string // what it takes
}

// text is anything.
type text struct{}

func (text) clean(s string) (string, bool) { return s, true }
func (text) String() string                { return "text" }

// number is one within a range, or else a word.
type number struct {
	units.Range
	word string
}

func (n number) clean(s string) (string, bool) {
	if strings.EqualFold(s, n.word) {
		return n.word, true
	}
	v, err := n.Parse(s)
	return n.Format(v), err == nil
}

func (n number) String() string {
	if n.word != "" {
		return n.Range.String() + ", or " + n.word
	}
	return n.Range.String()
}

// words is one of a list. Where true and false are in it, their synonyms count.
type words []string

func (w words) clean(s string) (string, bool) {
	if b, err := units.ParseBool(s); err == nil {
		s = strconv.FormatBool(b)
	}
	s = strings.ToLower(s)
	return s, slices.Contains(w, s)
}

func (w words) String() string { return strings.Join(w[:len(w)-1], ", ") + " or " + w[len(w)-1] }

// session is a session id, or a reference to a publication's entity tag.
type session struct{}

func (session) clean(s string) (string, bool) {
	if tag, ok := strings.CutPrefix(strings.ToLower(s), "tag:"); ok {
		n, err := units.ParseInt(tag)
		return fmt.Sprint("tag:", n), err == nil
	}
	return number{Range: units.Int32}.clean(s)
}

func (session) String() string { return "a 32-bit integer, or on a publication tag:N" }

// compound is a value with a parser of its own, whose error says what it takes.
type compound[T fmt.Stringer] func(string) (T, error)

func (parse compound[T]) clean(s string) (string, bool) {
	v, err := parse(s)
	return v.String(), err == nil
}

func (parse compound[T]) String() string {
	_, err := parse("")
	return strings.TrimPrefix(err.Error(), "takes ")
}
