// Package cluster is a client for an Aeron Cluster: a service that several nodes replicate, in Java or in Go.
//
// [Connect] opens a [Session] with the leader. The session keeps itself alive, and follows each new leader.
//
// The cluster acknowledges nothing, so only a reply from the service shows that a request has taken effect.
// Requests and replies are lost only when the leader changes or the session ends, and both are reported in order
// with the replies: the first as a [*LeaderChange], the second as [ErrSessionLost].
//
// Package service runs the service. docs/cluster.md describes both.
package cluster
