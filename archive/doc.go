// Package archive is a client for the Aeron Archive, which records streams to disk and replays them. It works with
// this module's (package archive/server, or the command "aeron archive serve") and with upstream's in Java.
//
//   - [Publication] publishes to a recording, and carries on with it after a restart.
//   - [Subscription] reads a recording and then its live stream, each message once and in order.
//   - [Client] has every control operation: recording, replay, listing, truncation and replication.
//
// docs/archive.md is the manual.
package archive
