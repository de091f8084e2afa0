// Package archive is a client for the Aeron Archive, which records streams to disk and replays them.
// It works with upstream's Java Archive.
//
//   - [Publication] publishes to a recording, and carries on with it after a restart.
//   - [Subscription] reads a recording and then its live stream, each message once and in order.
//   - [Client] has every control operation: recording, replay, listing, truncation and replication.
//
// docs/archive.md describes them, and what "recorded" means after a power cut.
package archive
