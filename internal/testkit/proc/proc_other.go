//go:build !linux

package proc

import "os/exec"

// dieWithParent does nothing: only Linux can ask for a signal on the parent's death.
func dieWithParent(*exec.Cmd) {}
