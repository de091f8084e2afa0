// Package drivercmd is what aeronmd, "aeron driver" and "aeron archive serve" share: reading
// settings from files, variables and flags, and running a driver as a process.
package drivercmd

import (
	"cmp"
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

const archivePrefix = "AERON_ARCHIVE_"

// Prefixes of the settings of upstream's other programs, which often share a
// file or an environment with the driver.
var otherPrograms = []string{archivePrefix, "AERON_CLUSTER_", "AERON_SAMPLE", "AERON_EVENT_", "AERON_MEDIA_"}

// Loader gathers settings. Each source overrides those read before it.
type Loader struct {
	// Config holds the settings so far.
	Config settings.Config
	// Print says that aeron.print.configuration is on.
	Print bool
	// LikeC makes the loader start wherever upstream's C driver does: instead of
	// refusing a value, it warns and takes the one that the C driver would.
	LikeC bool
	// Notes is told of each setting of upstream's drivers that has no effect here.
	// The lines are comments of a properties file. The default is the writer of warnings.
	Notes io.Writer

	warn    io.Writer
	base    settings.Config
	known   []string                         // every property, ignored ones too
	byName  map[string]settings.Setting      // by environment variable, to which every spelling folds
	ignored map[string]settings.IgnoredGroup // likewise
	sources map[string]string                // where each setting was last set
	archive map[string]string                // the archive's settings, by property; nil unless they are wanted
}

// NewLoader returns a Loader that starts from base, and reports to warn the
// names that it does not know.
func NewLoader(base settings.Config, warn io.Writer) *Loader {
	l := &Loader{
		Config: base, Notes: warn, base: base, warn: warn, known: []string{printProperty},
		byName: map[string]settings.Setting{}, ignored: map[string]settings.IgnoredGroup{}, sources: map[string]string{},
	}
	for _, s := range settings.All() {
		for _, name := range append([]string{s.Name}, s.Aliases...) {
			l.known = append(l.known, name)
			l.byName[settings.Variable(name)] = s
		}
	}
	for _, group := range settings.Ignored() {
		for _, name := range group.Names {
			l.known = append(l.known, name)
			l.ignored[settings.Variable(name)] = group
		}
	}
	return l
}

// CollectArchive makes the loader keep the settings of the archive, whose known properties are
// given. It returns the map that they go to, by property.
func (l *Loader) CollectArchive(properties []string) map[string]string {
	l.known, l.archive = append(l.known, properties...), map[string]string{}
	return l.archive
}

// Define sets one setting from the "name=value" of a -D flag.
func (l *Loader) Define(define string) error {
	end := strings.IndexAny(define, "=:")
	if end <= 0 {
		return fmt.Errorf("-D is followed by %q, but takes name=value", define)
	}
	return l.Set("-D", define[:end], define[end+1:])
}

// Set sets one setting, named as a property or as a variable. An empty value
// restores its default. The source says where it came from, for messages.
func (l *Loader) Set(source, name, value string) error {
	name = strings.TrimSpace(name)
	variable := settings.Variable(name)
	s, found := l.byName[variable]
	if !s.IsPath() {
		value = unquote(value)
	}
	if strings.Contains(value, "PRIVATE KEY") { // any later message would quote it
		return fmt.Errorf("%s: %s holds a private key, but keys are read only from files: give the file's path", source, name)
	}
	if l.archive != nil && strings.HasPrefix(variable, archivePrefix) {
		l.archive[strings.ToLower(strings.ReplaceAll(variable, "_", "."))] = value
		return nil
	}
	if group, ignored := l.ignored[variable]; ignored {
		if value != "" && !group.ForClients {
			fmt.Fprintf(l.Notes, "# %s has no effect: %s\n", name, group.Reason)
		}
		return nil
	}
	if !found && variable != settings.Variable(printProperty) {
		l.unknown(source, name)
		return nil
	}
	var err error
	switch {
	case strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
		err = errors.New("takes no control characters")
	case found:
		err = l.set(s, source, name, value)
	default:
		if l.Print, err = units.ParseBool(cmp.Or(value, "false")); err != nil && l.LikeC {
			l.Print, err = settings.BoolLikeC(value) == "true", nil
			l.substituted(source, name, value, "true or false", fmt.Sprint(l.Print))
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %s is %q, but %w", source, name, value, err)
	}
	return nil
}

func (l *Loader) set(s settings.Setting, source, name, value string) error {
	used := value
	if l.LikeC {
		used = s.LikeC(value)
	}
	if used == "" {
		delete(l.sources, s.Name)
		s.Copy(&l.Config, &l.base)
	} else if err := s.Set(&l.Config, used); err != nil {
		return err
	} else {
		l.sources[s.Name] = source
	}
	if used != value {
		l.substituted(source, name, value, s.Takes(), cmp.Or(used, "the default"))
	}
	return nil
}

func (l *Loader) substituted(source, name, value, takes, used string) {
	fmt.Fprintf(l.warn, "%s: %s is %q, but takes %s; using %s\n", source, name, value, takes, used)
}

// Check checks the settings against each other, once all sources have been read.
func (l *Loader) Check() error {
	if l.LikeC {
		for _, change := range settings.Reconcile(&l.Config) {
			fmt.Fprintln(l.warn, change)
		}
	}
	_, err := settings.Resolve(l.Config)
	return err
}

// unquote drops the spaces and quotes that a shell would have, which files of variables keep.
func unquote(s string) string {
	s = strings.TrimSpace(s)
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
	if slices.ContainsFunc(otherPrograms, func(p string) bool { return strings.HasPrefix(variable, p) }) {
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
