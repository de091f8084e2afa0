package main

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func runCerts(t *testing.T, dir string, args ...string) (code int, output string) {
	var out bytes.Buffer
	code = run(t.Context(), append([]string{"certs", "--out", dir}, args...), nil, &out, &out)
	return code, out.String()
}

func TestCertsKeepsKeysPrivateAndOverwritesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	contents := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	if code, out := runCerts(t, dir, "london", "paris"); code != 0 || !strings.Contains(out, "--tls-key "+filepath.Join(dir, "paris.key")) {
		t.Fatalf("exit code %d: %s", code, out)
	}
	for _, name := range []string{"ca.key", "london.key", "paris.key"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	ca, london := contents("ca.key"), contents("london.key")
	for want, args := range map[string][]string{
		"pass --renew": {"rome", "london"}, "not a host name": {"../rome"}, "taken by the CA": {"--renew", "CA"},
		"given twice": {"rome", "Rome"}, "--valid": {"--valid", "0s", "rome"},
	} {
		if code, out := runCerts(t, dir, args...); code == 0 || !strings.Contains(out, want) {
			t.Errorf("%q: exit code %d: %s", args, code, out)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 6 || contents("london.key") != london {
		t.Errorf("refused commands left %v", files)
	}
	if code, out := runCerts(t, dir, "--renew", "london"); code != 0 || contents("london.key") == london || contents("ca.key") != ca {
		t.Errorf("renewing: exit code %d: %s", code, out)
	}
}
