// Package orderedset is a set that adds and removes in constant time. Unlike a map,
// it is iterated in the same order on every run, which keeps the driver replayable
// from a seed. That is insertion order until a member is removed.
package orderedset

import (
	"iter"
	"slices"
)

// Set holds distinct values. The zero value is empty and ready to use.
type Set[T comparable] struct {
	items []T
	index map[T]int
}

// Len returns the number of members.
func (s *Set[T]) Len() int { return len(s.items) }

// At returns member i, for 0 <= i < Len.
func (s *Set[T]) At(i int) T { return s.items[i] }

// Has reports whether v is a member.
func (s *Set[T]) Has(v T) bool {
	_, ok := s.index[v]
	return ok
}

// Add puts v last and reports whether it is new.
func (s *Set[T]) Add(v T) bool {
	if s.Has(v) {
		return false
	}
	if s.index == nil {
		s.index = make(map[T]int)
	}
	s.index[v] = len(s.items)
	s.items = append(s.items, v)
	return true
}

// Remove takes v out, moving the last member to its place, and reports whether
// it was there.
func (s *Set[T]) Remove(v T) bool {
	i, ok := s.index[v]
	if !ok {
		return false
	}
	last := len(s.items) - 1
	s.items[i] = s.items[last]
	s.index[s.items[i]] = i
	delete(s.index, v)
	clear(s.items[last:])
	s.items = s.items[:last]
	return true
}

// All walks the members from first to last. The set must not change meanwhile.
func (s *Set[T]) All() iter.Seq[T] { return slices.Values(s.items) }

// Backward walks the members from last to first. The loop may add members,
// which it will not see, and may remove the current one.
func (s *Set[T]) Backward() iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := len(s.items) - 1; i >= 0; i = min(i, len(s.items)) - 1 {
			if !yield(s.items[i]) {
				return
			}
		}
	}
}

// Groups is a Set for each key. The zero value is empty and ready to use.
type Groups[K, T comparable] struct {
	sets map[K]*Set[T]
}

// Add puts v in the set of key.
func (g *Groups[K, T]) Add(key K, v T) {
	s := g.sets[key]
	if s == nil {
		if g.sets == nil {
			g.sets = make(map[K]*Set[T])
		}
		s = new(Set[T])
		g.sets[key] = s
	}
	s.Add(v)
}

// Remove takes v out of the set of key.
func (g *Groups[K, T]) Remove(key K, v T) {
	if s := g.sets[key]; s != nil && s.Remove(v) && s.Len() == 0 {
		delete(g.sets, key)
	}
}

// Of returns the members under key. The slice is valid until they change.
func (g *Groups[K, T]) Of(key K) []T {
	if s := g.sets[key]; s != nil {
		return s.items
	}
	return nil
}
