package settings

import (
	"reflect"
	"slices"
	"strings"
)

// Setting describes one field of Config: its property, default and the values that it takes.
type Setting struct {
	Name     string   // the property, such as "aeron.mtu.length"
	Aliases  []string // other properties that mean the same
	Field    string   // the field of Config
	Default  string   // empty if there is none, or if Help says how it is derived
	Upstream string   // upstream's default, which aeronmd uses, where it differs
	Help     string

	value value
}

// Section is a group of related settings.
type Section struct {
	Title    string
	Settings []Setting
}

// Sections returns every setting, by topic. The caller must not change them.
func Sections() []Section { return sections }

// All returns every setting.
func All() []Setting {
	var all []Setting
	for _, section := range sections {
		all = append(all, section.Settings...)
	}
	return all
}

// Variable returns the environment variable for a property: its name in upper
// case, with underscores between the words.
func Variable(property string) string {
	return strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(property))
}

// byField returns the setting that fills the named field of Config.
func byField(field string) Setting {
	all := All()
	return all[slices.IndexFunc(all, func(s Setting) bool { return s.Field == field })]
}

// Upstream returns a Config with upstream's defaults where ours differ.
func Upstream() Config {
	var cfg Config
	for _, s := range All() {
		if s.Upstream != "" {
			_ = s.Set(&cfg, s.Upstream) // a test checks that the table's own values parse
		}
	}
	return cfg
}

// Flag returns the name of the setting's command-line flag, without dashes in front.
func (s Setting) Flag() string {
	name := strings.TrimPrefix(strings.TrimPrefix(s.Name, "aeron."), "driver.")
	return strings.ToLower(strings.NewReplacer(".", "-", "_", "-").Replace(name))
}

// Takes describes the values that the setting accepts.
func (s Setting) Takes() string { return s.value.String() }

// IsBool reports whether the setting takes true or false.
func (s Setting) IsBool() bool {
	_, ok := s.value.(boolean)
	return ok
}

// IsPath reports whether the setting names a file. Other programs take such a
// name as it is, so it must not be trimmed.
func (s Setting) IsPath() bool {
	_, ok := s.value.(path)
	return ok
}

// Set parses text into the setting's field of cfg. Empty text unsets the field.
// The error says what the setting takes.
func (s Setting) Set(cfg *Config, text string) error {
	if !s.IsPath() {
		text = strings.TrimSpace(text)
	}
	if text == "" {
		s.field(cfg).SetZero()
		return nil
	}
	return s.value.parse(text, s.field(cfg))
}

// Get returns the setting's field of cfg as text that Set accepts.
func (s Setting) Get(cfg *Config) string { return s.value.format(s.field(cfg)) }

func (s Setting) field(cfg *Config) reflect.Value {
	v := reflect.ValueOf(cfg).Elem()
	for name := range strings.SplitSeq(s.Field, ".") {
		v = v.FieldByName(name)
	}
	return v
}

// Copy sets the setting's field of dst to that of src.
func (s Setting) Copy(dst, src *Config) { s.field(dst).Set(s.field(src)) }
