//go:build !race

package logbuf

const raceDetector = false

func raceRelease(*Log) {}
func raceAcquire(*Log) {}
