package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/internal/certs"
)

const (
	caName     = "ca"
	caLifetime = 10 * 365 * 24 * time.Hour
)

// hostName matches the names that are good both in a certificate and as the name of a file.
var hostName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*$`)

func newCertsCommand() *cobra.Command {
	var (
		dir   string
		valid time.Duration
		renew bool
	)
	cmd := &cobra.Command{
		Use:   "certs NAME...",
		Short: "Make a CA and host certificates, to try secure channels",
		Long: `Make NAME.pem and NAME.key for each host, signed by the CA in ca.pem and ca.key. If there is no CA, one is made.

Give each host ca.pem and its own two files. Keep ca.key away from the hosts: whoever has it can admit anyone.
A name need not resolve. It is what peers see, and what --tls-allow lists.`,
		GroupID: groupRun,
		Example: `  aeron certs london paris
  aeron driver --tls-ca certs/ca.pem --tls-cert certs/london.pem --tls-key certs/london.key
  aeron certs --renew london`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			if valid <= 0 || valid > caLifetime {
				return usageError{errors.New("--valid must be more than 0, and at most ten years")}
			}
			if err := checkHostNames(dir, names, renew); err != nil {
				return err
			}
			ca, err := loadOrMakeCA(dir)
			if err != nil {
				return err
			}
			for _, name := range names {
				host, err := ca.Issue(name, time.Now(), valid)
				if err != nil {
					return fmt.Errorf("signing with %s.pem: %w", filepath.Join(dir, caName), err)
				}
				base := filepath.Join(dir, name)
				if err := writePair(base, host); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), printable(fmt.Sprintf("%s: aeron driver --tls-ca %s.pem --tls-cert %s.pem --tls-key %[3]s.key",
					name, filepath.Join(dir, caName), base)))
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&dir, "out", "o", "certs", "the `directory` of the files")
	cmd.Flags().DurationVar(&valid, "valid", 90*24*time.Hour, "how long the host certificates last")
	cmd.Flags().BoolVar(&renew, "renew", false, "replace a host's files if they exist")
	return cmd
}

// checkHostNames finds every fault before any file is written.
func checkHostNames(dir string, names []string, renew bool) error {
	for i, name := range names {
		same := func(other string) bool { return strings.EqualFold(name, other) }
		switch {
		case !hostName.MatchString(name) || len(name) > 200:
			return usageError{fmt.Errorf("%q is not a host name: use up to 200 letters, digits, dots, hyphens and underscores", name)}
		case same(caName):
			return usageError{fmt.Errorf("the name %q is taken by the CA's files", name)}
		case slices.ContainsFunc(names[:i], same):
			return usageError{fmt.Errorf("%q is given twice", name)}
		}
		if path := existingFile(filepath.Join(dir, name)); path != "" && !renew {
			return fmt.Errorf("%s exists; pass --renew to replace it", path)
		}
	}
	return nil
}

// existingFile returns the path of base's certificate or key, if there is either.
func existingFile(base string) string {
	for _, path := range []string{base + ".pem", base + ".key"} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return path
		}
	}
	return ""
}

func loadOrMakeCA(dir string) (certs.Pair, error) {
	base := filepath.Join(dir, caName)
	if existingFile(base) != "" {
		ca, err := tls.LoadX509KeyPair(base+".pem", base+".key")
		if err != nil {
			err = fmt.Errorf("reading the CA in %s.pem and %[1]s.key: %w", base, err)
		}
		return certs.Pair(ca), err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return certs.Pair{}, err
	}
	ca, err := certs.NewCA("Aeron trial CA", time.Now(), caLifetime)
	if err != nil {
		return ca, err
	}
	return ca, writePair(base, ca)
}

func writePair(base string, p certs.Pair) error {
	certificate, key, err := p.PEM()
	if err != nil {
		return err
	}
	if err := replaceFile(base+".key", key, 0o600); err != nil {
		return err
	}
	return replaceFile(base+".pem", certificate, 0o644)
}

// replaceFile writes a file in one step, so that a running driver never reads half of it.
func replaceFile(path string, data []byte, mode fs.FileMode) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Chmod(mode), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
