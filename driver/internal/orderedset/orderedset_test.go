package orderedset

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSetAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var set Set[int]
	model := map[int]bool{}
	for range 2000 {
		v := random.IntN(20)
		if had := model[v]; random.IntN(2) == 0 {
			if model[v] = true; set.Add(v) == had {
				t.Fatalf("Add(%d) is wrong about what was there", v)
			}
		} else if delete(model, v); set.Remove(v) != had {
			t.Fatalf("Remove(%d) is wrong about what was there", v)
		}
		if got, want := slices.Sorted(set.All()), slices.Sorted(maps.Keys(model)); !slices.Equal(got, want) {
			t.Fatalf("the set holds %v, want %v", got, want)
		}
	}
}

func TestBackwardSeesEachMemberOnceWhileTheSetChanges(t *testing.T) {
	var set Set[int]
	for v := range 6 {
		set.Add(v)
	}
	var seen []int
	for v := range set.Backward() {
		if seen = append(seen, v); v%2 == 0 {
			set.Remove(v)
		}
		set.Add(v + 100)
	}
	if want := []int{5, 4, 3, 2, 1, 0}; !slices.Equal(seen, want) {
		t.Fatalf("saw %v, want %v", seen, want)
	}
}
