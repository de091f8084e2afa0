//go:build !linux

package vfs

import "os"

type file struct{ *os.File }

func (f *file) WriteDirect(p []byte, offset int64) (int, error) { return f.WriteAt(p, offset) }
func (f *file) Sync(bool) error                                 { return f.File.Sync() }
func (f *file) IsHole(int64) bool                               { return false }

// Allocate returns memory for direct I/O, and the function that frees it.
func Allocate(length int) (memory []byte, free func()) { return make([]byte, length), func() {} }
