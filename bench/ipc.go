//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"
)

// ipcCells are the headline: IPC with subscribers that read every byte.
func ipcCells(seed uint64) []cell {
	return slices.Concat(ipcFloodCells(seed), ipcLatencyCells(seed), ipcFanCells(seed))
}

// against compares our side with the better of upstream's C and Java, which do l.
func against(name string, subject side, l load, goals ...goal) cell {
	c := versus(name, l, goals...)
	c.sides[0] = subject
	return c
}

func ipcFloodCells(seed uint64) []cell {
	var polls, consumes, receives []cell
	for _, longest := range []int{200, usualMix, 20_000} {
		name, polling := fmt.Sprint("mixed-", longest), load{sizes: mixedSizes(seed, longest)}
		if longest > fullFragment {
			polling.receive = "assembler"
		}
		consuming := load{sizes: polling.sizes, send: "send", receive: "consume"}
		receiving := load{sizes: polling.sizes, send: "send", receive: "receive"}

		poll := versus("ipc/"+name, polling, rate.times(1.2))
		poll.meanGoal = 2
		polls = append(polls, poll)
		consumes = append(consumes,
			versus("ipc/consume-"+name, consuming, rate.times(1.3)),
			between("ipc/consume-against-poll-"+name, consuming.on(ours).side("Consume"), polling.on(ours).side("Poll"), rate.times(0.9)).doing(polling))
		receives = append(receives, against("ipc/receive-"+name, receiving.on(ours).side(ours), polling, rate.times(1)))
	}
	return slices.Concat(polls, consumes, receives)
}

func ipcLatencyCells(seed uint64) (all []cell) {
	add := func(name string, l load, goals ...goal) {
		all = append(all, between("ipc/"+name, l.on(ours).side(ours), l.on(theirC).side(theirC), goals...).doing(l))
	}
	for _, bytes := range []int{32, 200, 1000} {
		add(fmt.Sprint("round-trip-", bytes), load{task: pinging, sizes: size(bytes), whole: true}, p50.times(1), p99.shown())
	}
	feed := func(longest int, receive string) load {
		return load{
			task: feeding, sizes: mixedSizes(seed, longest), receive: receive,
			bursts: draw(seed, 2, 100), pauses: draw(seed, int(20*time.Microsecond), int(200*time.Microsecond)),
		}
	}
	return append(all,
		versus("ipc/burst-mixed-200", feed(200, "poll"), p50.shown(), p99.times(1)),
		versus("ipc/burst-mixed-1300", feed(usualMix, "poll"), p50.shown(), p99.times(1)),
		versus("ipc/burst-consume-mixed-200", feed(200, "consume"), p50.shown(), p99.shown()))
}

func ipcFanCells(seed uint64) (all []cell) {
	for _, longest := range []int{200, usualMix} {
		name, l := fmt.Sprint("-mixed-", longest), load{sizes: mixedSizes(seed, longest)}
		toC := l
		toC.from, toC.to = host{ours, ours}, host{theirC, ours}
		all = append(all,
			versus("ipc/2-subscribers"+name, load{sizes: l.sizes, subscribers: 2}, rate.times(1)),
			versus("ipc/8-subscribers"+name, load{sizes: l.sizes, subscribers: 8}, rate.times(1)),
			against("ipc/go-to-c"+name, toC.side("Go to C"), l, rate.times(1)))
	}
	return all
}
