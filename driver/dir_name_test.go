//go:build unix

package driver_test

import (
	"path/filepath"
	"testing"

	"github.com/aeron/aeron/driver"
)

func TestDirectoryNameIsUsedAsGiven(t *testing.T) {
	dir := filepath.Join(scratch(t), "ends in a space ")
	d := launch(t, driver.Config{Dir: dir})
	if d.Dir() != dir {
		t.Fatalf("the driver is in %q", d.Dir())
	}
	must(connect(t, d).AddPublication(patient(t), "aeron:ipc", 1))
}
