package counters

import "strings"

// UnmatchedSpec describes the counter of subscription s, which has no image. timedOutMs is when its last
// image timed out, or 0. The counter has no registration id or owner, so that a search by either, as
// upstream's programs make, does not find it. Its reference id is the subscription's client.
func (s Stream) UnmatchedSpec(clientID, timedOutMs int64) Spec {
	spec := s.Spec(TypeUnmatched, NoOwner)
	spec.RegistrationID, spec.ReferenceID, spec.Value = 0, clientID, timedOutMs
	return spec
}

// UnwantedSpec describes the counter of session s, which source offers and no subscription wants.
func (s Stream) UnwantedSpec(source string) Spec {
	spec := s.Spec(TypeUnwanted, NoOwner)
	spec.Label = withSuffix(spec.Label, " @"+source)
	return spec
}

// UnwantedSource returns the source in the label of a TypeUnwanted counter.
func UnwantedSource(label string) string { return label[strings.LastIndexByte(label, '@')+1:] }

// withSuffix cuts label so that suffix fits after it.
func withSuffix(label, suffix string) string {
	return label[:min(len(label), MaxLabelLength-len(suffix))] + suffix
}
