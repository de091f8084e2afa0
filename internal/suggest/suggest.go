// Package suggest finds the name that a misspelt one was meant to be.
package suggest

// longest bounds the work done for one comparison; no real name comes near it.
const longest = 128

// Nearest returns the candidate that takes the fewest edits to reach from
// name, and whether it is close enough to be a plausible misspelling.
func Nearest(name string, candidates []string) (nearest string, plausible bool) {
	name = name[:min(len(name), longest)]
	best := 0
	for i, c := range candidates {
		if d := distance(name, c); i == 0 || d < best {
			nearest, best = c, d
		}
	}
	return nearest, nearest != "" && best <= max(2, len(name)/4)
}

// distance is the Levenshtein distance between a and b, in bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
