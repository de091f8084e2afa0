package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// printable escapes all that a terminal would act on, or could not show: control characters and invalid UTF-8.
func printable(s string) string { return escape(s, "") }

// printableLines is printable for text that may keep its line breaks and tabs.
func printableLines(s string) string { return escape(s, "\n\t") }

func escape(s, keep string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case strconv.IsGraphic(r) || strings.ContainsRune(keep, r):
			b.WriteString(s[:size])
		default:
			quoted := strconv.QuoteRune(r)
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}
