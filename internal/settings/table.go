package settings

import (
	"math"
	"slices"

	"github.com/aeron/aeron/internal/units"
)

// row describes the property "aeron."+name, which fills the named field of Config.
func row(name, field string, v value, def, help string) Setting {
	return Setting{Name: "aeron." + name, Field: field, Default: def, Help: help, value: v}
}

func (s Setting) upstream(def string) Setting { s.Upstream = def; return s }
func (s Setting) alias(name string) Setting   { s.Aliases = []string{"aeron." + name}; return s }

// lossRows describes the rate and the seed of one of the Loss fields.
func lossRows(name, field, what string) []Setting {
	return []Setting{
		row("debug."+name+".loss.rate", field+".Rate", probability{}, "0", "Drop this share of "+what),
		row("debug."+name+".loss.seed", field+".Seed", number{units.Int64}, "", "Makes those drops repeatable; by default, and with -1, they differ in each run"),
	}
}

// idleRows describes the name and the arguments of one of the Idle fields.
func idleRows(agent, field, help string) []Setting {
	strategies := choice{
		"park",
		"backoff aeron_idle_strategy_backoff BackoffIdleStrategy",
		"spin aeron_idle_strategy_busy_spinning BusySpinIdleStrategy",
		"yield aeron_idle_strategy_yielding YieldingIdleStrategy",
		"noop aeron_idle_strategy_noop NoOpIdleStrategy",
		"sleep-ns sleeping aeron_idle_strategy_sleeping SleepingIdleStrategy controllable ControllableIdleStrategy",
		"sleep-ms SleepingMillisIdleStrategy",
	}
	return []Setting{
		row(agent+".idle.strategy", field+".Name", strategies, "park", "How "+help+" waits for work").upstream("backoff"),
		row(agent+".idle.strategy.init.args", field+".Args", freeText{}, "", "The period of a sleeping strategy, or spins-yields-shortest-longest for backoff"),
	}
}

// Each choice also goes by the names of upstream's C symbols and Java classes.
var (
	terminators = choice{
		"allow aeron_driver_termination_validator_default_allow DefaultAllowTerminationValidator",
		"deny aeron_driver_termination_validator_default_deny DefaultDenyTerminationValidator",
	}
	congestionControls = choice{
		"static default aeron_congestion_control_default_strategy_supplier aeron_static_window_congestion_control_strategy_supplier DefaultCongestionControlSupplier",
		"cubic aeron_cubic_congestion_control_strategy_supplier CubicCongestionControlSupplier",
	}
	resolvers = choice{
		"default aeron_default_name_resolver_supplier",
		"driver aeron_driver_name_resolver_supplier",
		"csv_table aeron_csv_table_name_resolver_supplier",
	}
	interceptors = choice{
		"loss aeron_udp_channel_interceptor_loss_load",
		"fixed-loss aeron_udp_channel_interceptor_fixed_loss_load",
		"multi-gap-loss aeron_udp_channel_interceptor_multi_gap_loss_load",
	}
	flowControls = choice{
		"max unicast unicast_max multicast_max aeron_unicast_flow_control_strategy_supplier " +
			"aeron_max_multicast_flow_control_strategy_supplier aeron_default_multicast_flow_control_strategy_supplier " +
			"UnicastFlowControl DefaultUnicastFlowControlSupplier " +
			"MaxMulticastFlowControl MaxMulticastFlowControlSupplier DefaultMulticastFlowControlSupplier",
		"min multicast_min aeron_min_flow_control_strategy_supplier MinMulticastFlowControl MinMulticastFlowControlSupplier",
		"tagged multicast_tagged aeron_tagged_flow_control_strategy_supplier TaggedMulticastFlowControl TaggedMulticastFlowControlSupplier",
	}
)

var sections = []Section{
	{"Directory", []Setting{
		row("dir", "Dir", path{}, "", "The directory that clients connect to; by default aeron-USER in /dev/shm on Linux, elsewhere in the temporary directory"),
		row("dir.group", "Group", freeText{}, "", "A group, by name or number, whose members may use the driver; by default only its owner may"),
		row("dir.delete.on.start", "DeleteDirOnStart", yesNo, "false", "Drop a previous driver's errors instead of saving them"),
		row("dir.delete.on.shutdown", "DeleteDirOnShutdown", yesNo, "false", "Remove the driver's files when it stops"),
		row("dir.warn.if.exists", "WarnIfDirExists", yesNo, "false", "Warn if the directory is already there"),
		row("driver.termination.validator", "Terminate", validator{terminators}, "deny", "Whether a client may stop the driver"),
	}},
	{"Threads", slices.Concat(
		[]Setting{row("threading.mode", "ThreadingMode", choiceWithFallback{choice{"DEDICATED", "SHARED_NETWORK", "SHARED", "INVOKER"}, ""}, "SHARED_NETWORK", "How the conductor, sender and receiver share threads").upstream("DEDICATED")},
		idleRows("conductor", "ConductorIdle", "the conductor"),
		idleRows("sender", "SenderIdle", "a dedicated sender"),
		idleRows("receiver", "ReceiverIdle", "a dedicated receiver"),
		idleRows("sharednetwork", "SharedNetworkIdle", "the network thread of SHARED_NETWORK"),
		idleRows("shared", "SharedIdle", "the one thread of SHARED"),
		[]Setting{
			row("conductor.cpu.affinity", "ConductorCPU", cpu, "", "Pin the conductor's thread to this processor, on Linux; -1 is none"),
			row("sender.cpu.affinity", "SenderCPU", cpu, "", "Pin the thread that runs the sender, in DEDICATED and SHARED_NETWORK"),
			row("receiver.cpu.affinity", "ReceiverCPU", cpu, "", "Pin the receiver's thread, in DEDICATED"),
			row("driver.cpuset.affinity", "CPUSetAffinity", yesNo, "false", "Read the three affinities as indexes into the processors of the process's cpuset, as in a container"),
			row("driver.conductor.cycle.threshold", "ConductorCycleThreshold", duration, "100ms", "Slower conductor cycles are counted"),
			row("driver.sender.cycle.threshold", "SenderCycleThreshold", duration, "100ms", "Slower sender cycles are counted"),
			row("driver.receiver.cycle.threshold", "ReceiverCycleThreshold", duration, "100ms", "Slower receiver cycles are counted"),
		})},
	{"Shared memory", []Setting{
		row("term.buffer.length", "TermLength", number{units.TermLength}, "4m", "Term length of UDP publications; a log holds three terms").upstream("16m"),
		row("ipc.term.buffer.length", "IPCTermLength", number{units.TermLength}, "4m", "Term length of IPC publications").upstream("64m"),
		row("mtu.length", "MTU", number{units.MTU}, "1408", "Longest frame of UDP publications, with its 32-byte header"),
		row("ipc.mtu.length", "IPCMTU", number{units.MTU}, "1408", "Longest frame of IPC publications"),
		row("publication.term.window.length", "PublicationWindow", length, "0", "How far a UDP publisher may run ahead; 0 is half a term, which is also the most"),
		row("ipc.publication.term.window.length", "IPCPublicationWindow", length, "0", "How far an IPC publisher may run ahead; 0 is half a term"),
		row("term.buffer.sparse.file", "Sparse", yesNo, "false", "Reserve a log's space as it is needed, not all at once").upstream("true"),
		row("perform.storage.checks", "SkipStorageChecks", inverted, "true", "Check free space before making a log"),
		row("low.file.store.warning.threshold", "LowStorageThreshold", size(0, math.MaxInt), "12m", "Warn when less space than this is free").upstream("160m"),
		row("file.page.size", "FilePageSize", powerOfTwo(4<<10, 1<<30, 0), "4k", "File lengths are multiples of this"),
		row("conductor.buffer.length", "CommandBufferLength", powerOfTwo(1<<20, 1<<30, 768), "1049344", "The ring of commands from clients"),
		row("clients.buffer.length", "BroadcastBufferLength", powerOfTwo(1<<20, 1<<30, 128), "1048704", "The buffer of events to clients"),
		row("counters.buffer.length", "CountersBufferLength", number{units.Range{Kind: units.Size, Min: 1 << 20, Max: 500 << 20, Multiple: 128}}, "16m", "Counter values, 128 bytes each").upstream("8m"),
		row("error.buffer.length", "ErrorBufferLength", number{units.Range{Kind: units.Size, Min: 4 << 10, Max: 1 << 30, Multiple: 8}}, "4m", "The error log"),
		row("loss.report.buffer.length", "LossReportLength", size(1<<10, 1<<30), "1m", "The loss report"),
	}},
	{"Lifetimes", []Setting{
		row("timer.interval", "TimerInterval", period, "1s", "Period of the check for timeouts; the default shrinks to stay below them"),
		row("driver.timeout", "DriverTimeout", millis{duration}, "10s", "An upstream driver whose heartbeat is older than this is dead"),
		row("driver.drain.timeout", "DrainTimeout", duration, "5s", "How long a stopping driver waits, without progress, for accepted messages to be delivered"),
		row("client.liveness.timeout", "ClientLivenessTimeout", period, "10s", "A client that is silent for this long is evicted"),
		row("image.liveness.timeout", "ImageLivenessTimeout", period, "10s", "An image that is silent for this long is closed"),
		row("publication.linger.timeout", "PublicationLinger", duration, "5s", "How long a closed publication still repairs loss"),
		row("publication.unblock.timeout", "UnblockTimeout", period, "15s", "A claim left open for this long on a concurrent publication ends its Go client; that of upstream's client is padded over; the default grows to stay above the client timeout"),
		row("publication.connection.timeout", "ConnectionTimeout", period, "5s", "A receiver counts as live for this long after a status message"),
		row("counters.free.to.reuse.timeout", "CounterReuseTimeout", duration, "1s", "How long a freed counter's id stays unused"),
		row("untethered.window.limit.timeout", "UntetheredWindowLimitTimeout", period, "5s", "How long an untethered subscriber may lag"),
		row("untethered.linger.timeout", "UntetheredLingerTimeout", duration, "", "How long it then still holds the stream back; by default as long again"),
		row("untethered.resting.timeout", "UntetheredRestingTimeout", period, "10s", "How long it then waits to rejoin"),
	}},
	{"Defaults for channels", []Setting{
		row("spies.simulate.connection", "SpiesSimulateConnection", yesNo, "false", "Default of ssc"),
		row("reliable.stream", "Unreliable", inverted, "true", "Default of reliable"),
		row("tether.subscriptions", "Untethered", inverted, "true", "Default of tether"),
		row("rejoin.stream", "NoRejoin", inverted, "true", "Default of rejoin"),
		row("receiver.group.consideration", "ReceiverGroup", choiceWithFallback{choice{"infer", "true force_true", "false force_false"}, "false"}, "infer", "Default of group"),
		row("receiver.group.tag", "ReceiverGroupTag", number{units.Int64}, "", "Default of gtag"),
		row("publication.reserved.session.id.low", "ReservedSessionIDLow", number{units.Int32}, "-1", "First of the session ids that are never given out automatically"),
		row("publication.reserved.session.id.high", "ReservedSessionIDHigh", number{units.Int32}, "1000", "Last of the session ids that are never given out automatically"),
	}},
	{"Sockets", []Setting{
		row("socket.so_rcvbuf", "SocketRcvBuf", length, "", "SO_RCVBUF; by default what the system grants, up to 4m; 0 leaves it alone").upstream("128k"),
		row("socket.so_sndbuf", "SocketSndBuf", length, "", "SO_SNDBUF; by default what the system grants, up to 4m; 0 leaves it alone").upstream("0"),
		row("rcv.initial.window.length", "ReceiverWindow", size(256, math.MaxInt32), "", "Bytes that a sender may have in flight; by default what the receive buffer holds").upstream("128k"),
		row("socket.multicast.ttl", "MulticastTTL", number{units.TTL}, "0", "Hop limit of multicast; 0 is the system's, normally 1, whereas ttl=0 in a channel stays on the host"),
		row("sender.pacing", "NoPacing", inverted, "true", "Find the rate of the path to each host, and send no faster").upstream("false"),
		row("socket.offload", "NoOffload", inverted, "true", "On Linux, pass runs of datagrams through the kernel as one buffer"),
		row("sender.wildcard.port.range", "SenderPorts", ports{}, "", "Where port 0 in a publication's control address is drawn from"),
		row("receiver.wildcard.port.range", "ReceiverPorts", ports{}, "", "Where port 0 in a subscription's endpoint is drawn from"),
	}},
	{"Limits on remote senders", []Setting{
		row("driver.stream.session.limit", "StreamSessionLimit", positive, "4096", "Images of one stream on one endpoint").upstream("2147483647"),
		row("driver.image.limit", "MaxImages", positive, "16384", "Images in all"),
		row("driver.image.term.length.limit", "MaxImageTermLength", number{units.TermLength}, "256m", "Longest term of an image").upstream("1g"),
		row("driver.image.memory.limit", "MaxImageMemory", size(0, math.MaxInt), "0", "Bytes of all images' logs; 0 is half of the directory's file system, at most 32g, or four fifths for a lone image"),
	}},
	{"Loss repair", []Setting{
		row("rcv.status.message.timeout", "StatusMessageTimeout", period, "200ms", "Longest time between status messages"),
		row("nak.unicast.delay", "NAKUnicastDelay", duration, "1us", "Wait before the first NAK of a gap; at least 1us is used"),
		row("nak.unicast.retry.delay.ratio", "NAKUnicastRetryRatio", positive, "100", "A NAK is repeated after this many of those delays"),
		row("nak.multicast.max.backoff", "NAKMulticastMaxBackoff", period, "10ms", "Longest random wait before a group member's NAK"),
		row("nak.multicast.group.size", "NAKMulticastGroupSize", positive, "10", "Group size that this wait is tuned for"),
		row("retransmit.unicast.delay", "RetransmitDelay", duration, "0", "Wait before answering a NAK"),
		row("retransmit.unicast.linger", "RetransmitLinger", duration, "10ms", "Repeats of an answered NAK are ignored for this long"),
		row("max.resend", "MaxResend", number{units.MaxResend}, "16", "Ranges that a group publication repairs at once"),
		row("unicast.flow.control.rrwm", "UnicastResendWindows", positive, "16", "Cap on one repair, in windows of 128k"),
		row("multicast.flow.control.rrwm", "MulticastResendWindows", positive, "4", "Cap on one repair to a group, in windows of 128k"),
	}},
	{"Flow and congestion control", []Setting{
		row("unicast.FlowControl.supplier", "UnicastFlowControl", flowControls, "max", "Flow control of plain unicast").alias("unicast.flow.control.strategy"),
		row("multicast.FlowControl.supplier", "MulticastFlowControl", flowControls, "min", "Default of fc, for multicast and multi-destination cast").upstream("max").alias("multicast.flow.control.strategy"),
		row("flow.control.receiver.timeout", "FlowControlReceiverTimeout", period, "5s", "min and tagged forget a receiver that is silent for this long"),
		row("flow.control.group.tag", "FlowControlGroupTag", number{units.Int64}, "-1", "The tag that tagged follows"),
		row("flow.control.group.min.size", "FlowControlGroupMinSize", count, "0", "Receivers that min and tagged wait for"),
		row("CongestionControl.supplier", "CongestionControl", congestionControls, "static", "Default of cc"),
		row("CubicCongestionControl.measureRtt", "CubicMeasureRTT", yesNo, "false", "Let cubic probe the round trip"),
		row("CubicCongestionControl.initialRtt", "CubicInitialRTT", period, "100us", "Round trip that cubic assumes until then"),
		row("CubicCongestionControl.tcpMode", "CubicTCPMode", yesNo, "false", "Let cubic grow at least as fast as TCP would"),
	}},
	{"Encryption", []Setting{
		row("tls.ca", "TLSCA", path{}, "", "PEM file of the CAs that sign the peers' certificates; with the next two, it encrypts all UDP"),
		row("tls.cert", "TLSCert", path{}, "", "PEM file of this driver's certificate; all these files are read again when they change"),
		row("tls.key", "TLSKey", path{}, "", "PEM file of this driver's private key"),
		row("tls.allow", "TLSAllow", list{}, "", "The names that peers may have; by default any that a CA has signed"),
		row("tls.allow.file", "TLSAllowFile", path{}, "", "A file of more such names, one on each line"),
	}},
	{"Names", []Setting{
		row("driver.reresolution.check.interval", "ReResolutionInterval", duration, "1s", "Period of the check for silent peers, whose names are looked up again; 0 is never"),
		row("name.resolver.threshold", "ResolverThreshold", duration, "5s", "Slower lookups are counted").alias("driver.name.resolver.threshold"),
		row("name.resolver.supplier", "Resolver", resolvers, "default", "The resolver; driver is gossip, which a resolver interface also turns on"),
		row("name.resolver.init.args", "ResolverArgs", freeText{}, "", "For csv_table: rows of name,first host,second host joined by |"),
		row("driver.resolver.name", "ResolverName", freeText{}, "", "This driver's name in gossip"),
		row("driver.resolver.interface", "ResolverInterface", freeText{}, "", "The address:port of the gossip socket"),
		row("driver.resolver.bootstrap.neighbor", "ResolverBootstrap", list{}, "", "The host:port of the drivers to gossip with first"),
		row("driver.resolver.neighbor.timeout", "ResolverNeighborTimeout", period, "10s", "Neighbours and their names expire after this"),
		row("driver.resolver.self.resolution.interval", "ResolverSelfInterval", period, "1s", "Period at which this driver announces itself"),
		row("driver.resolver.neighbor.resolution.interval", "ResolverNeighborInterval", period, "2s", "Period at which it passes on what it knows"),
		row("driver.resolver.bootstrap.neighbor.resolution.interval", "ResolverBootstrapInterval", period, "10s", "Period at which missing bootstrap neighbours are looked up"),
	}},
	{"Loss injection", slices.Concat([]Setting{
		row("udp.channel.incoming.interceptors", "Interceptors", list{interceptors}, "", "The injectors that drop incoming datagrams, for tests"),
		row("udp.channel.transport.bindings.loss.args", "RandomLoss", arguments{"rate", "seed", "recv-msg-mask"}, "", "loss drops this share, from 0 to 1, of the frame types whose bits are in the mask"),
		row("udp.channel.transport.bindings.fixed.loss.args", "FixedLoss", arguments{"term-id", "term-offset", "length"}, "", "fixed-loss drops the start of one term, once"),
		row("udp.channel.transport.bindings.multi.gap.loss.args", "MultiGapLoss", arguments{"term-id", "gap-radix", "gap-length", "total-gaps"}, "", "multi-gap-loss drops evenly spaced ranges of one term, once"),
	},
		lossRows("send.data", "SendDataLoss", "the data and setup frames that publications send"),
		lossRows("send.control", "SendControlLoss", "the status messages and NAKs that arrive for publications"),
		lossRows("receive.data", "ReceiveDataLoss", "the data and setup frames that arrive for subscriptions"),
		lossRows("receive.control", "ReceiveControlLoss", "the status messages and NAKs that subscriptions send"),
	)},
}
