package counters

// The types of an archive's counters. Each key is the archive's id, as 64 bits, unless its comment says more.
const (
	TypeRecordingPosition  int32 = 100 // recording id, session id, source identity, and then the archive's id
	TypeArchiveErrors      int32 = 101
	TypeArchiveSessions    int32 = 102
	TypeArchiveMaxWrite    int32 = 105
	TypeArchiveWriteBytes  int32 = 106
	TypeArchiveWriteTime   int32 = 107
	TypeArchiveMaxRead     int32 = 108
	TypeArchiveReadBytes   int32 = 109
	TypeArchiveReadTime    int32 = 110
	TypeArchiveRecordings  int32 = 111
	TypeArchiveReplays     int32 = 112
	TypeArchiveSessionInfo int32 = 113 // the archive's id, and then the control session's

	// TypeArchiveFreeSpace is ours, in the range that upstream keeps for archives. Its value is the free bytes of
	// the archive's file system. Its key is the archive's id and then the low storage threshold, as 64 bits.
	TypeArchiveFreeSpace int32 = 190
)

// ArchiveDirLabel starts the label of a [TypeArchiveFreeSpace] counter. The archive's directory follows, and then [ArchiveIDLabel].
const ArchiveDirLabel = "Archive free bytes: "

// ArchiveIDLabel comes before the archive's id, near the end of each of its labels.
const ArchiveIDLabel = " - archiveId="
