//go:build !linux

package engine

import "errors"

func setAffinity(int) error { return errors.ErrUnsupported }
