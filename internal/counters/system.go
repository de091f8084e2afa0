package counters

import (
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/version"
)

// SystemID is the id of a system counter: its place in the table, and its registration id.
type SystemID int32

// The system counters, in upstream's order.
const (
	BytesSent SystemID = iota
	BytesReceived
	ReceiverProxyFails
	SenderProxyFails
	ConductorProxyFails
	NAKsSent
	NAKsReceived
	StatusMessagesSent
	StatusMessagesReceived
	HeartbeatsSent
	HeartbeatsReceived
	RetransmitsSent
	FlowControlUnderRuns
	FlowControlOverRuns
	InvalidPackets
	Errors
	ShortSends
	FreeFails
	SenderFlowControlLimits
	UnblockedPublications
	UnblockedCommands
	PossibleTTLAsymmetry
	ControllableIdleStrategy
	LossGapFills
	ClientTimeouts
	ResolutionChanges
	ConductorMaxCycleTime
	ConductorCycleTimeExceeded
	SenderMaxCycleTime
	SenderCycleTimeExceeded
	ReceiverMaxCycleTime
	ReceiverCycleTimeExceeded
	NameResolverMaxTime
	NameResolverTimeExceeded
	SoftwareVersion
	BytesMapped
	RetransmittedBytes
	RetransmitOverflow
	ErrorFramesReceived
	ErrorFramesSent
	PublicationsRevoked
	ImagesRevoked
	ImagesRejected
	ControlProtocolVersion
	StatusMessagesRejected
	ResourceProxyFails
	systemCount
)

var systemLabels = [systemCount]string{
	BytesSent:                  "Bytes sent",
	BytesReceived:              "Bytes received",
	ReceiverProxyFails:         "Failed offers to ReceiverProxy",
	SenderProxyFails:           "Failed offers to SenderProxy",
	ConductorProxyFails:        "Failed offers to DriverConductorProxy",
	NAKsSent:                   "NAKs sent",
	NAKsReceived:               "NAKs received",
	StatusMessagesSent:         "Status Messages sent",
	StatusMessagesReceived:     "Status Messages received",
	HeartbeatsSent:             "Heartbeats sent",
	HeartbeatsReceived:         "Heartbeats received",
	RetransmitsSent:            "Retransmits sent",
	FlowControlUnderRuns:       "Flow control under runs",
	FlowControlOverRuns:        "Flow control over runs",
	InvalidPackets:             "Invalid packets",
	Errors:                     "Errors",
	ShortSends:                 "Short sends",
	FreeFails:                  "Failed attempts to free log buffers",
	SenderFlowControlLimits:    "Sender flow control limits, i.e. back-pressure events",
	UnblockedPublications:      "Unblocked Publications",
	UnblockedCommands:          "Unblocked Control Commands",
	PossibleTTLAsymmetry:       "Possible TTL Asymmetry",
	ControllableIdleStrategy:   "ControllableIdleStrategy status",
	LossGapFills:               "Loss gap fills",
	ClientTimeouts:             "Client liveness timeouts",
	ResolutionChanges:          "Resolution changes",
	ConductorMaxCycleTime:      "Conductor max cycle time doing its work in ns",
	ConductorCycleTimeExceeded: "Conductor work cycle exceeded threshold count",
	SenderMaxCycleTime:         "Sender max cycle time doing its work in ns",
	SenderCycleTimeExceeded:    "Sender work cycle exceeded threshold count",
	ReceiverMaxCycleTime:       "Receiver max cycle time doing its work in ns",
	ReceiverCycleTimeExceeded:  "Receiver work cycle exceeded threshold count",
	NameResolverMaxTime:        "NameResolver max time in ns",
	NameResolverTimeExceeded:   "NameResolver exceeded threshold count",
	SoftwareVersion:            "Aeron software",
	BytesMapped:                "Bytes currently mapped",
	RetransmittedBytes:         "Retransmitted bytes",
	RetransmitOverflow:         "Retransmit Pool Overflow count",
	ErrorFramesReceived:        "Error Frames received",
	ErrorFramesSent:            "Error Frames sent",
	PublicationsRevoked:        "Publications Revoked",
	ImagesRevoked:              "Publication Images Revoked",
	ImagesRejected:             "Images rejected",
	ControlProtocolVersion:     "Control protocol version",
	StatusMessagesRejected:     "Status Messages rejected",
	ResourceProxyFails:         "Failed offers to NativeResourceAgentProxy",
}

// controlProtocol is the version of the commands and events, packed as major<<16 | minor<<8 | patch.
const controlProtocol = 1 << 16

// System holds the driver-wide counters, indexed by SystemID.
type System [systemCount]Counter

// AllocateSystem makes the system counters, which must be the first in the table. The caller appends to their
// labels whatever depends on its settings.
func (a *Allocator) AllocateSystem() (*System, error) {
	var system System
	for id := range systemCount {
		spec := Spec{
			TypeID: TypeSystem, Key: le.AppendUint32(nil, uint32(id)), Label: systemLabels[id],
			RegistrationID: int64(id), OwnerID: NoOwner,
		}
		if id == Errors || id == SoftwareVersion {
			spec.Label += ": " + version.Label()
		}
		var err error
		if system[id], err = a.Allocate(clock.Now{}, spec); err != nil {
			return nil, err
		}
	}
	system[SoftwareVersion].Set(version.Packed)
	system[ControlProtocolVersion].Set(controlProtocol)
	return &system, nil
}

// SystemValue returns the value of a system counter. It reports false if the driver is too old to have it, and so has
// given its id to some other counter.
func (r *Reader) SystemValue(id SystemID) (int64, bool) {
	typeID, ok := r.TypeID(int32(id))
	if !ok || typeID != TypeSystem || le.Uint32(r.Key(int32(id))) != uint32(id) {
		return 0, false
	}
	return r.counter(int32(id)).Get(), true
}
