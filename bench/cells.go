//go:build linux

package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	fullDatagram = 1344      // a message that needs a datagram to itself
	fullFragment = 1376      // the most that one frame holds at the default MTU
	usualMix     = 1300      // the longest of mixed sizes, where a cell's name gives none
	largest      = 512 << 10 // the longest message that a 4 MiB term allows
	longRound    = 7         // longer than the drivers' one-second timers at the usual length
)

// cells returns all but the cross/ cells.
func cells(seed uint64) []cell {
	mix := mixedSizes(seed, usualMix)
	return slices.Concat(ipcCells(seed), equalCells(), waitCells(), udpCells(seed), secureCells(mix), linkCells(seed), archiveCells(seed), baselineCells(seed),
		tunedCells(mix), apiCells(), sizeCells(mix), fanCells(), mixedCells(), tailCells(), growthCells(), yardstickCells(), clusterCells(seed), serviceCells())
}

// mixedSizes draws sizes evenly from 16 bytes to the longest.
func mixedSizes(seed uint64, longest int) []int { return draw(seed, 16, longest) }

// draw returns numbers that are spread evenly from least to most. Each range has a sequence of its own.
func draw(seed uint64, least, most int) []int {
	random := rand.New(rand.NewPCG(seed, uint64(most)))
	values := make([]int, 1024)
	for i := range values {
		values[i] = least + random.IntN(most-least+1)
	}
	return values
}

func size(bytes int) []int { return []int{bytes} }

// versus compares us with the better of upstream's C and Java.
func versus(name string, l load, goals ...goal) cell {
	sides := []side{l.on(ours).side(ours), l.on(theirC).side(theirC), l.on(theirJava).side(theirJava)}
	return cell{name: name, goals: goals, sides: sides}.doing(l)
}

func between(name string, subject, other side, goals ...goal) cell {
	return cell{name: name, goals: goals, sides: []side{subject, other}}
}

// doing returns the cell with the rounds and the rows that suit its load.
func (c cell) doing(l load) cell {
	c.unsteady, c.apart = l.unsteady(), l.medium == ipc && l.streaming()
	return c
}

func (c cell) long() cell {
	c.stretch = longRound
	return c
}

func (c cell) plotted() cell {
	c.plot = true
	return c
}

// equalCells flood IPC with messages of one size, of which the subscriber reads eight bytes.
func equalCells() []cell {
	return []cell{
		versus("equal/offer-32", load{}, rate.times(1.5)),
		versus("equal/batch-32", load{send: "batch"}, rate.times(2)),
		versus("equal/concurrent-32", load{concurrent: true}, rate.times(1.2)),
		versus("equal/offer-1k", load{sizes: size(1024)}, rate.times(2)),
		versus("equal/round-trip-new-logs", load{task: pinging, fresh: true}, p50.times(1.1), p99.times(0.1)),
	}
}

func waitCells() []cell {
	return []cell{
		versus("wait/wake-1000-a-second", load{task: pinging, rate: 1000, receive: "receive"}, p50.times(0.5), receiverCPU.times(0.25)),
		versus("wait/blocking-round-trip", load{task: pinging, receive: "receive"}, p50.shown()),
		versus("wait/idle-driver", load{task: idling}, cpu.reaches(0.005), space.reaches(10e6)).long(),
		versus("wait/idle-100-clients-1000-streams", load{task: idling, small: true, crowd: crowd{clients: 100, each: 10}}, cpu.reaches(0.05)).long(),
		versus("wait/add-publication", load{task: adding, small: true}, p50.reaches(float64(time.Millisecond))),
		versus("wait/connect", load{task: connecting}, p50.shown()),
	}
}

func udpCells(seed uint64) []cell {
	mix := mixedSizes(seed, usualMix)
	full, thousand := size(fullDatagram), crowd{clients: 1, each: 1000}
	busy := load{medium: unicast, sizes: full, small: true}.on(ours)
	crowded := busy
	crowded.crowd = thousand
	return []cell{
		versus("udp/offer-32", load{medium: unicast}, rate.times(5)),
		versus("udp/offer-1344", load{medium: unicast, sizes: full}, rate.times(5)),
		versus("udp/mixed-200", load{medium: unicast, sizes: mixedSizes(seed, 200)}, rate.shown()),
		versus("udp/mixed-1300", load{medium: unicast, sizes: mix}, rate.times(5)),
		versus("udp/mixed-20000", load{medium: unicast, sizes: mixedSizes(seed, 20_000), receive: "assembler"}, rate.shown()),
		versus("udp/no-offload-mixed-1300", load{medium: unicast, sizes: mix, noOffload: true}, rate.times(2.5)),
		versus("udp/no-offload-32", load{medium: unicast, noOffload: true}, rate.times(1)),
		versus("udp/no-offload-1344", load{medium: unicast, sizes: full, noOffload: true}, rate.times(1)),
		versus("udp/round-trip", load{task: pinging, medium: unicast}, p50.times(0.5), p99.shown()),
		versus("udp/loss-1-percent", load{medium: unicast, sizes: full, loss: 0.01}, rate.times(5)),
		versus("udp/loss-1-percent-mixed-1300", load{medium: unicast, sizes: mix, loss: 0.01}, rate.shown()),
		versus("udp/last-datagram-lost", load{task: pinging, medium: unicast, sizes: size(224), loseFirst: true}, p50.reaches(float64(5*time.Millisecond))),
		versus("udp/idle-1000-streams", load{task: idling, medium: unicast, small: true, crowd: thousand}, cpu.reaches(0.25)).long(),
		between("udp/busy-beside-1000-idle", crowded.side("crowded"), busy.side("alone"), rate.times(0.8)).long(),
		versus("udp/multicast-32", load{medium: multicast}, rate.times(1.3)),
		versus("udp/multicast-1344", load{medium: multicast, sizes: full}, rate.times(1.3)),
		versus("udp/4-destinations-32", load{medium: multiDestination, subscribers: 4}, rate.times(2)),
		versus("udp/4-destinations-1344", load{medium: multiDestination, subscribers: 4, sizes: full}, rate.times(2)),
	}
}

// secureCells compare our encrypted channels with upstream's plain ones.
func secureCells(mix []int) []cell {
	full := size(fullDatagram)
	return []cell{
		versus("secure/offer-32", load{secure: true, medium: unicast}, rate.times(2)),
		versus("secure/offer-1344", load{secure: true, medium: unicast, sizes: full}, rate.times(2)),
		versus("secure/mixed-1300", load{secure: true, medium: unicast, sizes: mix}, rate.times(2)),
		versus("secure/round-trip", load{secure: true, medium: unicast, task: pinging}, p50.times(1), p99.shown()),
		versus("secure/multicast-1344", load{secure: true, medium: multicast, sizes: full}, rate.shown()),
		versus("secure/4-destinations-1344", load{secure: true, medium: multiDestination, subscribers: 4, sizes: full}, rate.shown()),
	}
}

// baselineCells compare us with another build of our own command.
func baselineCells(seed uint64) []cell {
	since := func(name string, l load, g goal) cell {
		return between("baseline/"+name, l.on(ours).side(ours), l.on(baseline).side(baseline), g).doing(l)
	}
	return []cell{
		since("ipc-32", load{}, rate.times(0.9)),
		since("ipc-concurrent-32", load{concurrent: true}, rate.times(0.9)),
		since("ipc-batch-32", load{send: "batch"}, rate.times(0.9)),
		since("ipc-mixed-200", load{sizes: mixedSizes(seed, 200)}, rate.times(0.9)),
		since("ipc-mixed-1300", load{sizes: mixedSizes(seed, usualMix)}, rate.times(0.9)),
		since("ipc-2-concurrent-publishers", load{publishers: 2, concurrent: true}, rate.times(0.9)),
		since("ipc-round-trip", load{task: pinging}, p50.times(1.1)),
		since("udp-32", load{medium: unicast}, rate.times(0.9)),
		since("udp-1344", load{medium: unicast, sizes: size(fullDatagram)}, rate.times(0.9)),
		since("udp-round-trip", load{medium: unicast, task: pinging}, p50.times(1.1)),
		since("udp-loss-1-percent", load{medium: unicast, sizes: size(fullDatagram), loss: 0.01}, rate.times(0.9)),
	}
}

func tunedCells(mix []int) []cell {
	return []cell{
		versus("tuned/ipc-32", load{tuned: true}, rate.times(1)),
		versus("tuned/ipc-concurrent-32", load{tuned: true, concurrent: true}, rate.times(1)),
		versus("tuned/ipc-1k", load{tuned: true, sizes: size(1024)}, rate.times(1.1)),
		versus("tuned/ipc-mixed-sizes", load{tuned: true, sizes: mix}, rate.times(1)),
		versus("tuned/ipc-512k", load{tuned: true, sizes: size(largest), receive: "assembler"}, rate.times(1)),
		versus("tuned/ipc-round-trip", load{tuned: true, task: pinging}, p50.times(1.1), p99.shown()),
		versus("tuned/udp-32", load{tuned: true, medium: unicast}, rate.times(1)),
		versus("tuned/udp-1344", load{tuned: true, medium: unicast, sizes: size(fullDatagram)}, rate.times(1)),
		versus("tuned/udp-round-trip", load{tuned: true, task: pinging, medium: unicast}, p50.times(1), p99.shown()),
	}
}

// wide is a cell of the matrix that has no goal of its own.
func wide(name string, l load) cell { return versus(name, l, rate.times(1.3)) }

func apiCells() []cell {
	blocking := load{send: "send", receive: "receive"}
	return []cell{
		wide("api/offerv", load{send: "offerv"}),
		wide("api/claim", load{send: "claim"}),
		wide("api/concurrent-offerv", load{send: "offerv", concurrent: true}),
		wide("api/concurrent-claim", load{send: "claim", concurrent: true}),
		wide("api/concurrent-batch", load{send: "batch", concurrent: true}),
		wide("api/controlled-poll", load{receive: "controlled"}),
		wide("api/image-poll", load{receive: "image"}),
		wide("api/bounded-poll", load{receive: "bounded"}),
		wide("api/bounded-controlled-poll", load{receive: "bounded-controlled"}),
		wide("api/block-poll", load{receive: "block"}),
		wide("api/assembler", load{receive: "assembler"}),
		wide("api/controlled-assembler-4099", load{receive: "controlled-assembler", sizes: size(4099)}),
		wide("api/send-consume", load{send: "send", receive: "consume"}),
		wide("api/send-receive", blocking),
		wide("api/concurrent-send-messages", load{send: "send", receive: "messages", concurrent: true}),
		wide("api/udp-concurrent-claim", load{medium: unicast, send: "claim", concurrent: true}),
		wide("api/udp-send-receive", load{medium: unicast, send: "send", receive: "receive"}),
		between("api/blocking-against-polling", blocking.on(ours).side("blocking"), load{}.on(ours).side("polling"), rate.times(0.5)),
		between("api/pub-and-sub-commands", side{label: "commands", open: openCommands}, blocking.on(ours).side("library"), rate.shown()),
		versus("api/counter", load{task: counting}, rate.shown()),
	}
}

func sizeCells(mix []int) []cell {
	return []cell{
		wide("size/ipc-1", load{sizes: size(1)}),
		wide("size/ipc-13", load{sizes: size(13)}),
		wide("size/ipc-101", load{sizes: size(101)}),
		wide("size/ipc-333", load{sizes: size(333)}),
		wide("size/ipc-4099", load{sizes: size(4099), receive: "assembler"}),
		wide("size/ipc-512k", load{sizes: size(largest), receive: "assembler"}),
		wide("size/ipc-mixed", load{sizes: mix}),
		wide("size/ipc-concurrent-mixed", load{sizes: mix, concurrent: true}),
		wide("size/udp-1", load{medium: unicast, sizes: size(1)}),
		wide("size/udp-333", load{medium: unicast, sizes: size(333)}),
		wide("size/udp-512k", load{medium: unicast, sizes: size(largest), receive: "assembler"}),
		wide("size/multicast-mixed", load{medium: multicast, sizes: mix}),
	}
}

func fanCells() []cell {
	return []cell{
		wide("fan/ipc-2-concurrent-publishers", load{publishers: 2, concurrent: true}),
		wide("fan/ipc-8-concurrent-publishers", load{publishers: 8, concurrent: true}),
		wide("fan/ipc-2-exclusive-publishers", load{publishers: 2}),
		wide("fan/ipc-8-exclusive-publishers", load{publishers: 8}),
		wide("fan/ipc-2-subscribers", load{subscribers: 2}),
		wide("fan/ipc-8-subscribers", load{subscribers: 8}),
		wide("fan/udp-2-exclusive-publishers", load{medium: unicast, publishers: 2}),
		wide("fan/udp-8-concurrent-publishers", load{medium: unicast, publishers: 8, concurrent: true}),
		wide("fan/udp-2-subscribers", load{medium: unicast, subscribers: 2}),
		wide("fan/multicast-8-subscribers", load{medium: multicast, subscribers: 8}),
	}
}

// mixedCells put our programs and upstream's together, and compare that with upstream's alone.
func mixedCells() (all []cell) {
	us, udp := host{ours, ours}, load{medium: unicast, sizes: size(fullDatagram)}
	for _, upstream := range []struct{ name, implementation string }{{"c", theirC}, {"java", theirJava}} {
		name, theirs := upstream.name, upstream.implementation
		mixed := func(name string, l load, from, to host, g goal) {
			alone := l.on(theirs).side(theirs)
			l.from, l.to = from, to
			all = append(all, between("mixed/"+name, l.side("mixed"), alone, g).doing(l))
		}
		them, theirClient, ourClient := host{theirs, theirs}, host{theirs, ours}, host{ours, theirs}
		mixed("udp-go-to-"+name, udp, us, them, rate.times(1))
		mixed("udp-"+name+"-to-go", udp, them, us, rate.times(1))
		mixed("ipc-go-to-"+name, load{}, us, theirClient, rate.shown())
		mixed("ipc-"+name+"-to-go", load{}, theirClient, us, rate.shown())
		mixed("ipc-"+name+"-clients-on-go-driver", load{}, theirClient, theirClient, rate.times(1))
		mixed("udp-"+name+"-clients-on-go-drivers", udp, theirClient, theirClient, rate.times(1))
		mixed("ipc-go-clients-on-"+name+"-driver", load{}, ourClient, ourClient, rate.shown())
	}
	return all
}

func tailCells() []cell {
	tail := []goal{p50.shown(), p99.shown(), p999.shown(), p9999.shown()}
	steady := load{task: pinging, rate: 100_000}
	waiting := load{task: pinging, rate: 100_000, receive: "receive"}.on(ours)
	littering, narrow := waiting, waiting
	littering.garbage = 2 << 10
	narrow.garbage, narrow.oneThread = littering.garbage, true
	return []cell{
		versus("tail/ipc-100k-a-second", steady, tail...).long().plotted(),
		versus("tail/udp-10k-a-second", load{task: pinging, medium: unicast, rate: 10_000}, tail[:3]...).long().plotted(),
		between("tail/allocating-200-MB-a-second", littering.side("allocating"), waiting.side("not"), tail...).long(),
		between("tail/allocating-with-GOMAXPROCS-1", narrow.side("one"), littering.side("default"), tail...).long(),
	}
}

// growthCells compare a job with one a tenth of its size.
func growthCells() []cell {
	grow := func(name string, l load, usual, large crowd, g goal) cell {
		l.small, l.crowd = true, usual
		tenth := l.on(ours).side("usual")
		l.crowd = large
		return between("growth/"+name, l.on(ours).side("tenfold"), tenth, g)
	}
	streams, moreStreams := crowd{clients: 1, each: 100}, crowd{clients: 1, each: 1000}
	clients, moreClients := crowd{clients: 10, each: 1}, crowd{clients: 100, each: 1}
	return []cell{
		grow("messages-beside-1000-streams", load{}, streams, moreStreams, rate.times(0.8)),
		grow("messages-beside-100-images", load{}, crowd{1, 10, true}, crowd{1, 100, true}, rate.times(0.1)),
		grow("add-beside-1000-streams", load{task: adding}, streams, moreStreams, p50.shown()),
		grow("add-beside-100-clients", load{task: adding}, clients, moreClients, p50.shown()),
		grow("idle-100-clients", load{task: idling}, clients, moreClients, cpu.times(10)).long(),
		grow("idle-1000-udp-streams", load{task: idling, medium: unicast}, streams, moreStreams, cpu.times(10)).long(),
	}
}

// yardstickCells compare us with what the machine can do, and with other ways to carry a message.
func yardstickCells() []cell {
	us := func(l load) side { return l.on(ours).side(ours) }
	all := []cell{
		between("limit/memory-copy-1k", us(load{sizes: size(1024)}), bare("copy", copyMemory), rate.shown()),
		between("limit/cache-line-round-trip", us(load{task: pinging}), bare("line", bounceCacheLine), p50.shown()),
		between("limit/raw-udp-1344", us(load{medium: unicast, sizes: size(fullDatagram)}), bare("socket", blastUDP), rate.shown()),
		between("limit/raw-udp-round-trip", us(load{medium: unicast, task: pinging}), pingOver("socket", udpPipes), p50.shown()),
	}
	for _, other := range []struct {
		name  string
		pipes pipeMaker
	}{{"unix-socket", unixPipes}, {"go-channel", channelPipes}, {"nats", natsPipes}} {
		all = append(all,
			between("scale/"+other.name+"-32", us(load{send: "send", receive: "receive"}), floodOver(other.name, other.pipes), rate.shown()),
			between("scale/"+other.name+"-round-trip", us(load{task: pinging, receive: "receive"}), pingOver(other.name, other.pipes), p50.shown()))
	}
	return all
}
