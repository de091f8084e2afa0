//go:build !amd64 || race

package logbuf

const hasStreamingStores = false

func copyStreaming(dst, src []byte) { copy(dst, src) }
