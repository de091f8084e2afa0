package main

import (
	"strconv"

	"github.com/aeron/aeron/internal/units"
)

// decimal is an integer flag. Unlike pflag's, it does not read 010 as eight.
type decimal[T int32 | int64] struct{ value *T }

func newDecimal[T int32 | int64](value *T, initial T) decimal[T] {
	*value = initial
	return decimal[T]{value}
}

func (d decimal[T]) Set(text string) error {
	n, err := units.ParseInt(text)
	if *d.value = T(n); int64(*d.value) != n {
		return strconv.ErrRange
	}
	return err
}

func (d decimal[T]) String() string { return strconv.FormatInt(int64(*d.value), 10) }
func (decimal[T]) Type() string     { return "int" }
