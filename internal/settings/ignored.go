package settings

// IgnoredGroup is a set of upstream's properties that have no effect on this
// driver. They are accepted, so that existing files and environments keep working.
type IgnoredGroup struct {
	Reason     string
	ForClients bool // upstream's drivers do not read them either, so they need no report
	Names      []string
}

// Ignored returns the properties that have no effect. The caller must not change them.
func Ignored() []IgnoredGroup { return ignored }

var ignored = []IgnoredGroup{
	{Reason: "this driver has no such part to tune", Names: []string{
		"aeron.send.to.status.poll.ratio",
		"aeron.driver.connect",
		"aeron.receiver.io.vector.capacity",
		"aeron.sender.io.vector.capacity",
		"aeron.network.publication.max.messages.per.send",
		"aeron.driver.resource.free.limit",
		"aeron.driver.async.executor.threads",
		"aeron.driver.native.resource.agent.idle.strategy",
		"aeron.driver.native.resource.agent.idle.strategy.init.args",
		"aeron.native.resource.agent.idle.strategy",
		"aeron.driver.native.resource.agent.cpu.affinity",
		"aeron.use.windows.high.res.timer",
	}},
	{Reason: "this driver does not name its threads", Names: []string{"aeron.thread.naming"}},
	{Reason: "this driver does not check how the cpuset's processors share caches", Names: []string{"aeron.driver.cpuset.warnings.as.errors"}},
	{Reason: "all of this driver's features are always on", Names: []string{"aeron.enable.experimental.features"}},
	{Reason: "tagged flow control takes its tag from aeron.flow.control.group.tag and aeron.receiver.group.tag", Names: []string{
		"aeron.flow.control.sm.applicationSpecificFeedback",
		"aeron.PreferredMulticastFlowControl.asf",
	}},
	{Reason: "this driver loads no C or Java plug-ins", Names: []string{
		"aeron.udp.channel.outgoing.interceptors",
		"aeron.udp.channel.transport.bindings.media",
		"aeron.conductor.udp.channel.transport.bindings.media",
		"aeron.driver.dynamic.libraries",
		"aeron.agent.on.start.function",
		"aeron.SendChannelEndpoint.supplier",
		"aeron.ReceiveChannelEndpoint.supplier",
	}},
	{Reason: "this driver has no event log", Names: []string{
		"aeron.event.log",
		"aeron.event.log.disable",
		"aeron.event.log.filename",
		"aeron.event.log.file.max.length",
	}},
	{Reason: "upstream's clients read it, and often share a file with the driver", ForClients: true, Names: []string{
		"aeron.client.name",
		"aeron.client.idle.sleep.duration",
		"aeron.client.resource.linger.duration",
		"aeron.client.close.linger.duration",
		"aeron.client.pre.touch.mapped.memory",
		"aeron.pre.touch.mapped.memory",
		"aeron.debug.timeout",
		"aeron.fallback.logger",
		"aeron.secure.random.algorithm",
	}},
}
