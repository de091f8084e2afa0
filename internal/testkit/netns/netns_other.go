//go:build !linux

package netns

import (
	"errors"
	"os"
)

var errNotLinux = errors.New("only Linux has network namespaces")

func create() (*os.File, error) { return nil, errNotLinux }

func enter(*os.File, func() error) error { return errNotLinux }

func openTap(string) (*os.File, error) { return nil, errNotLinux }
