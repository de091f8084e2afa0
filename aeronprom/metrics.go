package aeronprom

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/aeron/aeron/internal/counters"
)

// metric is one family. Its name gives its type and unit.
type metric struct {
	desc      *prometheus.Desc
	valueType prometheus.ValueType
	scale     float64 // from the unit of a system counter
}

// descriptions lists every metric defined below.
var descriptions []*prometheus.Desc

func define(name, help string, labels ...string) metric {
	m := metric{prometheus.NewDesc("aeron_"+name, help, labels, nil), prometheus.GaugeValue, 1}
	switch {
	case strings.HasSuffix(name, "_total"):
		m.valueType = prometheus.CounterValue
	case strings.HasSuffix(name, "_seconds"):
		m.scale = 1e-9
	}
	descriptions = append(descriptions, m.desc)
	return m
}

func perStream(name, help string, labels ...string) metric {
	return define(name, help, append([]string{"channel", "stream_id", "session_id", "id"}, labels...)...)
}

func (m metric) send(ch chan<- prometheus.Metric, value float64, labels ...string) {
	sample, err := prometheus.NewConstMetric(m.desc, m.valueType, value, labels...)
	if err != nil {
		sample = prometheus.NewInvalidMetric(m.desc, err)
	}
	ch <- sample
}

var (
	up            = define("up", "1 if the driver is running, else 0.")
	driverInfo    = define("driver_info", "The driver's build and process.", "version", "commit", "pid")
	startTime     = define("driver_start_time_seconds", "When the driver started, since 1970.")
	heartbeatAge  = define("driver_heartbeat_age_seconds", "Time since the driver's last sign of life.")
	freeSpace     = define("directory_free_bytes", "Free space in the file system of the driver's directory.")
	clients       = define("clients", "Clients that have added something.")
	clientCounter = define("application_value", "The value of a counter that a client added.", "id", "type_id", "label")

	streamPosition = perStream("stream_position_bytes_total", "How far the stream has been published or, from a remote publisher, seen.")
	streamLag      = perStream("stream_lag_bytes", "How far the stream's slowest consumer is behind.")
	connected      = perStream("stream_connected", "1 if the publication has a subscriber or receiver, else 0.")
	backPressured  = perStream("stream_back_pressured", "1 if the publication is waiting for its slowest consumer, else 0.")
	naksReceived   = perStream("stream_naks_received_total", "Requests for retransmission that the publication has had.")
	roundTrip      = perStream("stream_round_trip_seconds", "The round trip to the publication's receivers.")
	pacingRate     = perStream("stream_pacing_bytes_per_second", "The rate to which the publication's path is paced.")
	repaired       = perStream("stream_repaired_bytes_total", "Bytes that the publication has sent again.")
	naksSent       = perStream("stream_naks_sent_total", "Requests for retransmission made for the stream.")
	subscriberLag  = perStream("subscriber_lag_bytes", "How far a subscriber is behind.", "subscription_id", "image_id", "client")
	receiverLag    = perStream("receiver_lag_bytes", "How far the receiver that limits the sender is behind.", "address")

	tlsSessions = define("tls_sessions", "Secure sessions that are open.")
	tlsExpiry   = define("tls_certificate_expiry_time_seconds", "When the driver's certificate expires, since 1970.")
	tlsEvents   = define("tls_events_total", "Handshakes, key changes, and refused peers and dropped datagrams by cause.", "event")

	lossGaps  = define("loss_gaps_total", "Gaps seen in received streams, repaired or not.", "channel", "stream_id")
	lossBytes = define("loss_bytes_total", "Bytes in those gaps.", "channel", "stream_id")
)

var system = map[counters.SystemID]metric{
	counters.BytesSent:                  define("sent_bytes_total", "Bytes sent over UDP."),
	counters.BytesReceived:              define("received_bytes_total", "Bytes received over UDP."),
	counters.ReceiverProxyFails:         define("receiver_queue_failures_total", "Commands that found the receiver's queue full."),
	counters.SenderProxyFails:           define("sender_queue_failures_total", "Commands that found the sender's queue full."),
	counters.ConductorProxyFails:        define("conductor_queue_failures_total", "Commands that found the conductor's queue full."),
	counters.ResourceProxyFails:         define("resource_queue_failures_total", "Commands that found the resource agent's queue full."),
	counters.NAKsSent:                   define("naks_sent_total", "Requests for retransmission sent."),
	counters.NAKsReceived:               define("naks_received_total", "Requests for retransmission received."),
	counters.StatusMessagesSent:         define("status_messages_sent_total", "Status messages sent."),
	counters.StatusMessagesReceived:     define("status_messages_received_total", "Status messages received."),
	counters.StatusMessagesRejected:     define("status_messages_rejected_total", "Status messages refused as implausible."),
	counters.HeartbeatsSent:             define("heartbeats_sent_total", "Heartbeats sent."),
	counters.HeartbeatsReceived:         define("heartbeats_received_total", "Heartbeats received."),
	counters.RetransmitsSent:            define("retransmits_total", "Retransmissions made."),
	counters.RetransmittedBytes:         define("retransmitted_bytes_total", "Bytes sent again."),
	counters.RetransmitOverflow:         define("retransmit_overflows_total", "Retransmissions refused because too many were under way."),
	counters.FlowControlUnderRuns:       define("flow_control_underruns_total", "Datagrams that came after their place was filled."),
	counters.FlowControlOverRuns:        define("flow_control_overruns_total", "Datagrams that came from beyond the window."),
	counters.InvalidPackets:             define("invalid_packets_total", "Datagrams dropped as malformed."),
	counters.Errors:                     define("errors_total", "Errors logged, repeats included."),
	counters.ShortSends:                 define("short_sends_total", "Sends that the system did not take whole."),
	counters.FreeFails:                  define("log_free_failures_total", "Failed attempts to delete a log."),
	counters.SenderFlowControlLimits:    define("flow_control_limits_total", "Times that a sender had to wait for its receivers."),
	counters.UnblockedPublications:      define("unblocked_publications_total", "Claims of dead publishers that were padded over."),
	counters.UnblockedCommands:          define("unblocked_commands_total", "Unfinished commands of dead clients that were skipped."),
	counters.PossibleTTLAsymmetry:       define("ttl_asymmetries_total", "Signs that a multicast sender's TTL exceeds ours."),
	counters.LossGapFills:               define("gap_fills_total", "Gaps given up on in unreliable streams."),
	counters.ClientTimeouts:             define("client_timeouts_total", "Clients that ended without closing."),
	counters.ResolutionChanges:          define("resolution_changes_total", "Times that a name moved to another address."),
	counters.ConductorMaxCycleTime:      define("conductor_max_cycle_seconds", "The conductor's longest duty cycle."),
	counters.ConductorCycleTimeExceeded: define("conductor_slow_cycles_total", "Conductor duty cycles over the threshold."),
	counters.SenderMaxCycleTime:         define("sender_max_cycle_seconds", "The sender's longest duty cycle."),
	counters.SenderCycleTimeExceeded:    define("sender_slow_cycles_total", "Sender duty cycles over the threshold."),
	counters.ReceiverMaxCycleTime:       define("receiver_max_cycle_seconds", "The receiver's longest duty cycle."),
	counters.ReceiverCycleTimeExceeded:  define("receiver_slow_cycles_total", "Receiver duty cycles over the threshold."),
	counters.NameResolverMaxTime:        define("resolver_max_lookup_seconds", "The longest name lookup."),
	counters.NameResolverTimeExceeded:   define("resolver_slow_lookups_total", "Name lookups over the threshold."),
	counters.BytesMapped:                define("mapped_bytes", "Length of the files that the driver has mapped."),
	counters.ErrorFramesReceived:        define("error_frames_received_total", "Error frames received."),
	counters.ErrorFramesSent:            define("error_frames_sent_total", "Error frames sent."),
	counters.PublicationsRevoked:        define("publications_revoked_total", "Publications revoked."),
	counters.ImagesRevoked:              define("images_revoked_total", "Images whose publisher revoked them."),
	counters.ImagesRejected:             define("images_rejected_total", "Images that a subscriber rejected."),
}
