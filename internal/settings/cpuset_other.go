//go:build !linux

package settings

import "errors"

func readCPUSet() ([]int, error) { return nil, errors.New("threads can be pinned only on Linux") }
