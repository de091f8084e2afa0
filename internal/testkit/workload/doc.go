// Package workload is the traffic that benchmarks and compatibility tests put through Aeron.
//
// A worker is a process with one client. [Serve] is the Go worker; package peer holds a Java and a C one
// that do the same work, so that any client can run on any driver. A [Pair] directs two workers.
//
// # Protocol
//
// A worker reads commands of the form "verb key=value ...", one to a line, and answers each with a line of
// integers. On any failure it says why on standard error and exits. Times are in nanoseconds.
//
//	protocol                               the Go worker's [Protocol]
//	thread                                 the id of the thread that runs commands, for pinning
//	publish channel stream exclusive       add a publication
//	subscribe channel stream               add a subscription
//	await images                           wait for publications to connect and subscriptions to have images
//	close                                  close the publications and subscriptions
//	send api sizes burst time idle         a thread per publication sends; how many messages each sent
//	receive api senders idle whole         a thread per subscription receives; how many messages each got
//	feed sizes bursts pauses count idle    offer count messages in bursts, and spin for a pause after each
//	listen api count idle                  read those whole; the time from the start of its burst to each
//	ping api size count time interval idle each round trip's time, back to back if interval is 0
//	     whole
//	echo api size garbage idle             send every message back
//	write sizes count                      send messages in which every byte is known
//	check sizes count                      receive those and compare every byte
//	crowd role channel clients each        add clients that each hold idle streams, as publish, subscribe or both;
//	      stream step                      the stream id starts at stream and grows by step
//	add channel stream count               the time that each add of a publication took
//	connect count                          the time that each connection took
//	count time                             increment a counter; how often, and the time taken
//
// A message starts with a little-endian 64-bit sequence number, cut short if the message is. Its top byte
// is the sender's index. An empty message ends a run. Sizes are a list that is gone through repeatedly.
// A sender reads the clock after every burst of messages. With whole=true a subscriber reads every byte of
// each message, by adding up its 64-bit words. A message of a feed has the start of its burst in its second
// word, by the monotonic clock that all processes share. Bursts and pauses are lists like sizes.
//
// The idle strategies are spin, yield and backoff. The sending APIs are offer, offerv, claim, batch and send.
// The receiving ones are poll, controlled, image, bounded, bounded-controlled, block, assembler,
// controlled-assembler, consume, receive and messages; listen takes poll or consume. Upstream has no batch or send, and
// offers instead. For consume it polls through an assembler, for receive it also copies, and for messages it copies into
// new storage. Only the Go worker makes garbage.
package workload
