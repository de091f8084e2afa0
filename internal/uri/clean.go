package uri

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/aeron/aeron/internal/suggest"
)

// extensionPrefix starts the keys that belong to the application.
const extensionPrefix = "x-"

// Clean parses s as [Parse] does, and then refuses unknown keys and values
// that a driver might misread. The result holds each key once, with its value in
// the form that every driver reads. Clean does not ask for keys that are missing,
// so it suits a URI that is still being built.
func Clean(s string) (URI, error) {
	u, err := Parse(s)
	if err != nil {
		return URI{}, err
	}
	if u, err = u.clean(); err != nil {
		return URI{}, fmt.Errorf("invalid channel %q: %w", s, err)
	}
	return u, nil
}

func (u URI) clean() (URI, error) {
	if u.Spy && u.Media == IPC {
		return u, errors.New("a spy needs a UDP channel; subscribe to aeron:ipc itself")
	}
	clean := URI{Spy: u.Spy, Media: u.Media}
	seen := make(map[string]string, len(u.Params))
	for _, p := range u.Params {
		value, err := CleanParam(u.Media, p.Key, p.Value)
		if err != nil {
			return u, err
		}
		switch earlier, repeated := seen[p.Key]; {
		case !repeated:
			seen[p.Key] = value
			clean.Params = append(clean.Params, Param{p.Key, value})
		case earlier != value:
			return u, fmt.Errorf("%s takes one value, but is given as both %q and %q", p.Key, earlier, value)
		}
	}
	if len(clean.String()) > MaxLength {
		return u, fmt.Errorf("it is longer than %d bytes when written out", MaxLength)
	}
	return clean, nil
}

// runOn finds a further parameter inside a value, after a separator other than "|".
var runOn = regexp.MustCompile(`([&?;,\s])\s*([\w-]+)\s*=`)

// CleanParam checks one parameter of a channel of the given media, and returns
// the clean form of its value. The key must be in lower case.
func CleanParam(media, key, value string) (string, error) {
	p, known := lookup(key)
	if !known && !strings.HasPrefix(key, extensionPrefix) {
		return "", unknownKey(key)
	}
	if strings.ContainsAny(key, "|= ") || strings.ContainsFunc(key+value, func(r rune) bool { return r == '|' || unicode.IsControl(r) }) {
		return "", fmt.Errorf("%q must not contain | or a control character", key+"="+value)
	}
	for _, m := range runOn.FindAllStringSubmatch(value, -1) {
		if _, isKey := lookup(strings.ToLower(m[2])); isKey || m[1] == "&" || m[1] == "?" {
			return "", fmt.Errorf("put | between parameters, not %q, as in %s", m[1], example)
		}
	}
	if !known {
		p = Parameter{Key: key, IPC: true, value: text{}}
	}
	clean, err := p.Clean(value)
	if err != nil && media == IPC && !p.IPC {
		return strings.TrimSpace(value), nil // drivers do not read UDP's keys on IPC
	}
	return clean, err
}

func unknownKey(key string) error {
	keys := make([]string, len(Parameters))
	for i, p := range Parameters {
		keys[i] = p.Key
	}
	if nearest, plausible := suggest.Nearest(key, keys); plausible {
		return fmt.Errorf("unknown key %q: did you mean %s?", key, nearest)
	}
	if strings.ContainsAny(key, ":?&") {
		return fmt.Errorf("%q is not key=value, as in %s", key, example)
	}
	return fmt.Errorf("unknown key %q: docs/channels.md lists the keys, and an application's own start with %s", key, extensionPrefix)
}
