package drivercmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileLength = 1 << 20
	fetchTimeout  = 10 * time.Second
)

// backslashes matches the escapes that are kept, or else a lone backslash.
// Upstream's C driver has no escapes and its Java driver has Java's, so this
// reads both C:\temp and C\:\\temp as their writers meant them.
var backslashes = regexp.MustCompile(`\\(?:[\\:=#! \n]|u[0-9a-fA-F]{4})?`)

// File reads a properties file, named by a path or by a file, http or https URL.
func (l *Loader) File(ctx context.Context, name string) error {
	text, err := readText(ctx, name)
	if err != nil {
		return fmt.Errorf("reading settings from %s: %w", name, err)
	}
	text = backslashes.ReplaceAllStringFunc(strings.ReplaceAll(text, "\r\n", "\n")+"\n", func(escape string) string {
		if len(escape) == 1 {
			return `\\`
		}
		return escape
	})
	file, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(text))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, key := range file.Keys() {
		value, _ := file.Get(key)
		if key == "export" {
			err := fmt.Errorf("%s: \"export %s\" is for a shell; write name=value", name, strings.TrimSpace(value))
			if !l.LikeC {
				return err
			}
			fmt.Fprintf(l.warn, "%v; ignoring every such line\n", err)
		}
		if err := l.Set(name, key, unquote(value)); err != nil {
			return err
		}
	}
	return nil
}

func readText(ctx context.Context, name string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	r, err := open(ctx, name)
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileLength+1))
	switch {
	case len(text) > maxFileLength:
		return "", errors.New("it is longer than 1 MiB")
	case strings.Contains(string(text), "\x00"):
		return "", errors.New("it is not text; save it as UTF-8")
	}
	return string(text), err
}

func open(ctx context.Context, name string) (io.ReadCloser, error) {
	if !strings.HasPrefix(name, "http://") && !strings.HasPrefix(name, "https://") {
		return os.Open(strings.TrimPrefix(name, "file://"))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, name, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the server answered %q", response.Status), response.Body.Close())
	}
	return response.Body, nil
}
