package aeronprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/aeron/aeron/monitor"
)

func perArchive(name, help string, labels ...string) metric {
	return define("archive_"+name, help, append([]string{"archive_id"}, labels...)...)
}

var (
	archiveSessions   = perArchive("control_sessions", "Clients connected to the archive.")
	archiveRecordings = perArchive("recordings", "Recordings that are being written.")
	archiveReplays    = perArchive("replays", "Replays that are running.")
	archiveErrors     = perArchive("errors_total", "Errors and warnings that the archive has logged, repeats included.")
	archiveFree       = perArchive("free_bytes", "Free space in the file system of the archive's directory.", "dir")
	archiveWritten    = perArchive("written_bytes_total", "Bytes written to recordings.")
	archiveWriteTime  = perArchive("write_seconds_total", "Time spent writing them.")
	archiveMaxWrite   = perArchive("max_write_seconds", "The longest write.")
	archiveRead       = perArchive("read_bytes_total", "Bytes read for replays.")
	archiveReadTime   = perArchive("read_seconds_total", "Time spent reading them.")
	archiveMaxRead    = perArchive("max_read_seconds", "The longest read.")

	recordingPosition = perArchive("recording_position_bytes_total", "How far an active recording has been written.", "recording_id", "channel", "stream_id")
	recordingLag      = perArchive("recording_lag_bytes", "How far an active recording is behind its stream.", "recording_id", "channel", "stream_id")
)

func collectArchive(ch chan<- prometheus.Metric, a monitor.Archive) {
	id := number(a.ID)
	archiveSessions.send(ch, float64(a.ControlSessions), id)
	archiveRecordings.send(ch, float64(len(a.Recordings)), id)
	archiveReplays.send(ch, float64(a.Replays), id)
	archiveErrors.send(ch, float64(a.Errors), id)
	archiveWritten.send(ch, float64(a.WrittenBytes), id)
	archiveWriteTime.send(ch, a.WriteTime.Seconds(), id)
	archiveMaxWrite.send(ch, a.MaxWriteTime.Seconds(), id)
	archiveRead.send(ch, float64(a.ReadBytes), id)
	archiveReadTime.send(ch, a.ReadTime.Seconds(), id)
	archiveMaxRead.send(ch, a.MaxReadTime.Seconds(), id)
	if a.Storage != nil {
		archiveFree.send(ch, float64(a.Storage.FreeBytes), id, text(a.Storage.Dir))
	}
	for _, r := range a.Recordings {
		labels := []string{id, number(r.ID), text(r.Channel), number(r.StreamID)}
		recordingPosition.send(ch, float64(r.Position), labels...)
		recordingLag.send(ch, float64(r.Lag), labels...)
	}
}
