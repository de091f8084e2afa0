package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// column is one column of a table.
type column struct {
	title string
	right bool // for numbers
}

// table is text in aligned columns.
type table struct {
	columns []column
	rows    [][]string
}

// add appends a row, whose cells may hold anything.
func (t *table) add(cells ...string) {
	for i := range cells {
		cells[i] = printable(cells[i])
	}
	t.rows = append(t.rows, cells)
}

// widths returns the width at which each column shows all its cells.
func (t *table) widths() []int {
	widths := make([]int, len(t.columns))
	for i, c := range t.columns {
		widths[i] = len(c.title)
		for _, row := range t.rows {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	return widths
}

const columnGap = "  "

// lines lays out the titles and then the rows. It cuts a cell that is too wide, and leaves out a column of width 0.
func (t *table) lines(widths []int) []string {
	titles := make([]string, len(t.columns))
	for i, c := range t.columns {
		titles[i] = c.title
	}
	lines := make([]string, 0, 1+len(t.rows))
	for _, row := range append([][]string{titles}, t.rows...) {
		var b strings.Builder
		for i, width := range widths {
			if width == 0 {
				continue
			}
			cell := cut(row[i], width)
			padding := strings.Repeat(" ", width-utf8.RuneCountInString(cell))
			if t.columns[i].right {
				b.WriteString(padding + cell + columnGap)
			} else {
				b.WriteString(cell + padding + columnGap)
			}
		}
		lines = append(lines, strings.TrimRight(b.String(), " "))
	}
	return lines
}

func (t *table) print(w io.Writer) {
	for _, line := range t.lines(t.widths()) {
		fmt.Fprintln(w, line)
	}
}

// cut shortens s to width characters, which is at least 1, and shows that it did.
func cut(s string, width int) string {
	if utf8.RuneCountInString(s) <= width {
		return s
	}
	return string([]rune(s)[:width-1]) + "…"
}

func itoa[T int | int32 | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

// grouped writes n with commas between the thousands.
func grouped(n int64) string {
	s := itoa(n)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// byteSize writes n in a unit that keeps it short.
func byteSize[T int64 | float64](n T) string {
	v, unit := float64(n), 0
	for ; v >= 1000 && unit < 6; unit++ {
		v /= 1024
	}
	if unit == 0 {
		return fmt.Sprintf("%.0f B", v)
	}
	return fmt.Sprintf("%.1f %ciB", v, "KMGTPE"[unit-1])
}

func timestamp(t time.Time) string { return t.Format("2006-01-02 15:04:05.000") }
