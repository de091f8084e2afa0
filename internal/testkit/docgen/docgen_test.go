// Package docgen_test keeps the reference tables in docs equal to the tables in the code.
// To rewrite them, run: go test ./internal/testkit/docgen -update
package docgen_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/uri"
)

var update = flag.Bool("update", false, "rewrite the generated parts of the docs")

// marker ends the part of a page that is written by hand.
const marker = "<!-- The rest is generated: go test ./internal/testkit/docgen -update -->\n"

func check(t *testing.T, page, generated string) {
	t.Helper()
	path := "../../../docs/" + page
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	head, tail, found := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), marker)
	switch {
	case !found:
		t.Errorf("docs/%s has lost its marker", page)
	case *update:
		if err := os.WriteFile(path, []byte(head+marker+generated), 0o644); err != nil {
			t.Fatal(err)
		}
	case tail != generated:
		t.Errorf("docs/%s is out of date; run: go test ./internal/testkit/docgen -update", page)
	}
}

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func header(titles ...string) string {
	return row(titles...) + strings.Repeat("|---", len(titles)) + "|\n"
}

func code(s string) string {
	if s == "" {
		return ""
	}
	return "`" + s + "`"
}

func TestSettingsPage(t *testing.T) {
	var b strings.Builder
	for _, section := range settings.Sections() {
		fmt.Fprintf(&b, "\n## %s\n\n%s", section.Title, header("Property, flag and field", "Default", "`aeronmd`, if different", "Meaning"))
		for _, s := range section.Settings {
			meaning := s.Help + "."
			if takes := s.Takes(); takes != "text" && !s.IsBool() {
				meaning += " Takes " + takes + "."
			}
			for _, alias := range s.Aliases {
				meaning += " Also named " + code(alias) + "."
			}
			b.WriteString(row(code(s.Name)+"<br>"+code("--"+s.Flag())+"<br>"+code(s.Field), code(s.Default), code(s.Upstream), meaning))
		}
	}
	b.WriteString("\n## Accepted and ignored\n\nThese settings of upstream have no effect. The commands say so when one is set, unless it is a client's.\n\n")
	b.WriteString(header("Properties", "Why"))
	for _, group := range settings.Ignored() {
		b.WriteString(row(code(strings.Join(group.Names, "`<br>`")), strings.ToUpper(group.Reason[:1])+group.Reason[1:]+"."))
	}
	check(t, "settings.md", b.String())
}

func TestChannelsPage(t *testing.T) {
	var b strings.Builder
	b.WriteString("\n## Parameters\n\nA default that starts with `aeron.` is a [driver setting](settings.md).\n\n")
	b.WriteString(header("Key", "Side", "Media", "Default", "Meaning"))
	for _, p := range uri.Parameters {
		media, def := "UDP", p.Default
		if p.IPC {
			media = "both"
		}
		if strings.HasPrefix(def, "aeron.") {
			if !slices.ContainsFunc(settings.All(), func(s settings.Setting) bool { return s.Name == def }) {
				t.Errorf("%s defaults to %s, which is no setting", p.Key, def)
			}
			def = code(def)
		}
		b.WriteString(row(code(p.Key), p.For, media, def, p.Help+". Takes "+p.Takes()+"."))
	}
	check(t, "channels.md", b.String())
}
