//go:build !linux || portable

package udp

// System is the operating system's network.
var System Network = portable{}

type systemBatch struct{}
