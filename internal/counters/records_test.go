package counters

import "testing"

func FuzzParseStreamLabel(f *testing.F) {
	want := Stream{RegistrationID: 12, SessionID: -3, StreamID: 4, Channel: "aeron:udp?endpoint=host:1"}
	for _, spec := range []Spec{want.PublisherPosition(1, true), want.SubscriberPosition(1, 2, 64)} {
		if got, ok := ParseStreamLabel(spec.Label); !ok || got != want {
			f.Errorf("%q gave %+v", spec.Label, got)
		}
		f.Add(spec.Label)
	}
	f.Fuzz(func(t *testing.T, label string) {
		s, ok := ParseStreamLabel(label)
		if again, _ := ParseStreamLabel(s.Spec(TypeSenderPosition, 0).Label); ok && again != s {
			t.Errorf("%+v came back as %+v", s, again)
		}
	})
}
