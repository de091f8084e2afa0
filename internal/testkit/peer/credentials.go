package peer

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/aeron/aeron/internal/certs"
)

const certificateLifetime = 30 * 24 * time.Hour

var testCA = sync.OnceValues(func() (certs.Pair, error) { return certs.NewCA("test", time.Now(), certificateLifetime) })

// Credentials writes the TLS files of a host to a new directory in parent, and returns the
// settings that make one of our drivers use them. All hosts of one process have the same CA.
func Credentials(parent, name string) ([]string, error) {
	ca, err := testCA()
	if err != nil {
		return nil, err
	}
	host, err := ca.Issue(name, time.Now(), certificateLifetime)
	if err != nil {
		return nil, err
	}
	root, _, errCA := ca.PEM()
	certificate, key, errHost := host.PEM()
	dir, err := os.MkdirTemp(parent, "tls-")
	err = errors.Join(err, errCA, errHost)
	var settings []string
	for setting, data := range map[string][]byte{"ca": root, "cert": certificate, "key": key} {
		if err == nil {
			path := filepath.Join(dir, setting+".pem")
			settings, err = append(settings, "aeron.tls."+setting+"="+path), os.WriteFile(path, data, 0o600)
		}
	}
	return settings, err
}
