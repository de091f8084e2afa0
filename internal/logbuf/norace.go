//go:build !race

package logbuf

func raceRelease(*Log) {}
func raceAcquire(*Log) {}
