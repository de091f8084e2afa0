package server

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aeron/aeron/internal/units"
)

// noEffect gives the reason why each of these settings of upstream's is accepted and ignored.
var noEffect = map[string][]string{
	"each recording and replay has a goroutine, which sleeps until there is work": {
		"threading.mode", "idle.strategy", "recorder.idle.strategy", "replayer.idle.strategy",
		"conductor.cycle.threshold", "recorder.cycle.threshold", "replayer.cycle.threshold",
	},
	"the catalog grows as it needs to":    {"catalog.capacity", "max.catalog.entries"},
	"the catalog is synced with the data": {"catalog.file.sync.level"},
	"the driver decides that":             {"control.term.buffer.sparse"},
	"the error log has 1 MiB":             {"error.buffer.length"},
	"it is for clients":                   {"client.name", "message.retry.attempts"},
}

// switches are upstream's settings that turn a channel off. Here a channel is off unless it is set.
var switches = map[string]func(*Config) *string{
	"control.channel.enabled":  func(c *Config) *string { return &c.ControlChannel },
	"recording.events.enabled": func(c *Config) *string { return &c.RecordingEventsChannel },
}

const (
	authenticatorClass = "authenticator.supplier"
	authorisationClass = "authorisation.service.supplier"
)

// upstreamNames returns upstream's properties that Config has no field for.
func upstreamNames() []string {
	names := slices.AppendSeq([]string{authenticatorClass, authorisationClass}, maps.Keys(switches))
	for _, group := range noEffect {
		names = append(names, group...)
	}
	slices.Sort(names)
	for i := range names {
		names[i] = prefix + names[i]
	}
	return names
}

// Load applies the archive's settings among properties, which are named as for [Config.Set], and leaves
// those of other programs alone. It takes every property of upstream's Archive, and returns a note for each
// that has no effect here or is not known. The error names every bad value.
//
// As upstream does, it publishes recording events only if aeron.archive.recording.events.enabled is true.
// A Java authenticator or authorisation service is an error, unless c already has a hook in its place.
func (c *Config) Load(properties map[string]string) (notes []string, err error) {
	var errs []error
	given := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		short, ours := strings.CutPrefix(property(name), prefix)
		value := strings.TrimSpace(properties[name])
		given[short] = value
		if reason := whyNoEffect(short); ours && reason != "" {
			notes = append(notes, fmt.Sprintf("%s has no effect: %s", name, reason))
		} else if ours && (short == authenticatorClass || short == authorisationClass) {
			errs = append(errs, c.setClass(name, short, value))
		} else if ours && switches[short] != nil {
			continue // applied last, since it overrides the channel
		} else if err := c.Set(name, value); !errors.Is(err, ErrUnknownSetting) {
			errs = append(errs, err)
		} else if ours {
			notes = append(notes, "ignoring the "+err.Error())
		}
	}
	if given["recording.events.channel"] != "" && given["recording.events.enabled"] == "" {
		given["recording.events.enabled"] = "false"
		notes = append(notes, prefix+"recording.events.channel has no effect unless "+prefix+"recording.events.enabled is true")
	}
	for _, short := range slices.Sorted(maps.Keys(switches)) {
		errs = append(errs, setSwitch(prefix+short, given[short], switches[short](c)))
	}
	return notes, errors.Join(errs...)
}

func whyNoEffect(short string) string {
	for reason, group := range noEffect {
		if slices.Contains(group, short) {
			return reason
		}
	}
	return ""
}

func setSwitch(name, value string, channel *string) error {
	if value == "" {
		return nil
	}
	on, err := units.ParseBool(value)
	switch {
	case err != nil:
		return fmt.Errorf("%s is %q, but %w", name, value, err)
	case !on:
		*channel = ""
	case *channel == "":
		return fmt.Errorf("%s is true, but its channel is not set", name)
	}
	return nil
}

// setClass takes the name of a Java class that would guard upstream's Archive. Ignoring one would leave this archive open.
func (c *Config) setClass(name, short, class string) error {
	simple := class[strings.LastIndexByte(class, '.')+1:]
	hook, replaced := "Authenticate", c.Authenticate != nil || simple == "DefaultAuthenticatorSupplier"
	if short == authorisationClass {
		if class == "DENY_ALL" {
			c.Authorize = func(string, Action) error { return errors.New("every request is denied") }
		}
		hook, replaced = "Authorize", c.Authorize != nil || class == "ALLOW_ALL"
	}
	if class == "" || replaced {
		return nil
	}
	return fmt.Errorf("%s is %q, but Java classes cannot be loaded: embed package archive/server and set Config.%s", name, class, hook)
}
