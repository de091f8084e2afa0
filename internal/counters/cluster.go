package counters

// The types of the counters of a cluster's consensus module and services. Each key starts with the
// cluster id, as 32 bits, except that of the recovery state; a service's continues with the service id.
const (
	TypeClusterState                int32 = 200
	TypeClusterRole                 int32 = 201
	TypeClusterToggle               int32 = 202
	TypeClusterCommitPosition       int32 = 203
	TypeClusterRecovery             int32 = 204
	TypeClusterSnapshots            int32 = 205
	TypeClusterElectionState        int32 = 207
	TypeClusterErrors               int32 = 212
	TypeClusterTimedOut             int32 = 213
	TypeClusterServiceErrors        int32 = 215
	TypeClusterServiceMaxCycle      int32 = 218
	TypeClusterServiceSlowCycles    int32 = 219
	TypeClusterServiceMaxSnapshot   int32 = 236
	TypeClusterServiceSlowSnapshots int32 = 237
	TypeClusterElections            int32 = 238
	TypeClusterTerm                 int32 = 239
)
