// Package drivercmd is what the commands aeronmd and "aeron driver" share:
// gathering settings from outside, and running a driver as a process.
package drivercmd

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/suggest"
	"github.com/aeron/aeron/internal/units"
	"github.com/aeron/aeron/monitor"
)

// printProperty belongs to the commands, so Config has no field for it.
const printProperty = "aeron.print.configuration"

// Prefixes of the settings of upstream's other programs, which often share a
// file or an environment with the driver.
var otherPrograms = []string{"AERON_ARCHIVE_", "AERON_CLUSTER_", "AERON_SAMPLE", "AERON_EVENT_", "AERON_MEDIA_"}

// Loader gathers settings. Each source overrides those read before it.
type Loader struct {
	// Config holds the settings so far.
	Config settings.Config
	// Print says that aeron.print.configuration is on.
	Print bool

	warn    io.Writer
	base    settings.Config
	known   []string                    // every property, ignored ones too
	byName  map[string]settings.Setting // by environment variable, to which every spelling folds
	sources map[string]string           // where each setting was last set
}

// NewLoader returns a Loader that starts from base, and reports to warn the
// names that it does not know.
func NewLoader(base settings.Config, warn io.Writer) *Loader {
	l := &Loader{
		Config: base, base: base, warn: warn,
		known:  append(settings.Ignored(), printProperty),
		byName: map[string]settings.Setting{}, sources: map[string]string{},
	}
	for _, s := range settings.All() {
		for _, name := range append([]string{s.Name}, s.Aliases...) {
			l.known = append(l.known, name)
			l.byName[settings.Variable(name)] = s
		}
	}
	return l
}

// Set sets one setting, named as a property or as a variable. An empty value
// restores its default. The source says where it came from, for messages.
func (l *Loader) Set(source, name, value string) error {
	name, value = strings.TrimSpace(name), unquote(strings.TrimSpace(value))
	variable := settings.Variable(name)
	s, found := l.byName[variable]
	var err error
	switch {
	case !found && variable != settings.Variable(printProperty):
		l.unknown(source, name)
	case strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
		err = errors.New("takes no control characters")
	case value == "" && found:
		delete(l.sources, s.Name)
		s.Copy(&l.Config, &l.base)
	case found:
		l.sources[s.Name] = source
		err = s.Set(&l.Config, value)
	case value == "":
		l.Print = false
	default:
		l.Print, err = units.ParseBool(value)
	}
	if err != nil {
		return fmt.Errorf("%s: %s is %q, but %w", source, name, value, err)
	}
	return nil
}

// unquote drops the quotes that a shell would have, which files of variables keep.
func unquote(s string) string {
	if n := len(s) - 1; n > 0 && s[0] == s[n] && (s[0] == '"' || s[0] == '\'') {
		return strings.TrimSpace(s[1:n])
	}
	return s
}

// unknown reports a name that looks as if it was meant for the driver.
func (l *Loader) unknown(source, name string) {
	variable := settings.Variable(name)
	variables := make([]string, len(l.known))
	for i, known := range l.known {
		variables[i] = settings.Variable(known)
	}
	if slices.Contains(variables, variable) || slices.ContainsFunc(otherPrograms, func(p string) bool { return strings.HasPrefix(variable, p) }) {
		return
	}
	nearest, plausible := suggest.Nearest(variable, variables)
	if slices.Contains(variables, "AERON_"+variable) {
		nearest, plausible = "AERON_"+variable, true
	}
	// Scripts keep their own variables, such as AERON_HOME, so only near misses count there.
	if !plausible && (source == environment || !strings.HasPrefix(variable, "AERON_")) {
		return
	}
	if name != variable {
		nearest = l.known[slices.Index(variables, nearest)]
	}
	fmt.Fprintf(l.warn, "%s: ignoring the unknown setting %q; the nearest is %s\n", source, name, nearest)
}

const environment = "environment"

// Environment reads the AERON_ variables among "name=value" strings.
func (l *Loader) Environment(environ []string) error {
	for _, pair := range environ {
		// An empty variable is as good as none, so it does not undo a file's value.
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AERON_") && value != "" {
			if err := l.Set(environment, name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// Write checks the settings and writes their effective values as a properties
// file. A comment says where each came from, unless it is a default.
func (l *Loader) Write(w io.Writer) error {
	resolved, err := settings.Resolve(l.Config)
	if err != nil {
		return err
	}
	resolved.Dir = monitor.New(resolved.Dir).Dir() // the default, if none was chosen
	var b strings.Builder
	for _, s := range settings.All() {
		if source := l.sources[s.Name]; source != "" {
			fmt.Fprintf(&b, "# from %q\n", source)
		}
		fmt.Fprintf(&b, "%s=%s\n", s.Name, strings.ReplaceAll(s.Get(&resolved.Config), `\`, `\\`))
	}
	_, err = io.WriteString(w, b.String())
	return err
}
