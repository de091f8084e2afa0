// Package aeron is a client for the Aeron messaging system. It talks to a media
// driver through shared memory: to this module's (package driver, or the
// command "aeron driver"), or to upstream's in Java or C.
//
// A stream is a channel, such as "aeron:ipc" or "aeron:udp?endpoint=host:40123",
// and a stream id. [Connect] to the driver, add a publication on one side and a
// subscription on the other, and move messages in either of two ways:
//
//   - Send and [Subscription.Consume] block, asleep until the other side wakes
//     them. Consume lends each whole message to a handler; Receive and Messages
//     return a copy instead. Most programs want these.
//   - Offer, TryClaim and Poll never block or allocate, for a program that
//     drives its own loop.
//
// [Client.Consume] serves several subscriptions on one goroutine, and
// [Subscription.Drain] handles what has already arrived before it closes.
//
// Every handle has a Close method, which may be called more than once, from any
// goroutine, and from handlers and callbacks. Calls that are running or come
// later fail with [ErrClosed]; none of them faults.
package aeron
