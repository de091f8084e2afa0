package link

import (
	"fmt"
	"os"
)

// withShortPath calls use with a short path that leads to dir.
func withShortPath(dir string, use func(short string) error) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d", f.Fd()))
}
