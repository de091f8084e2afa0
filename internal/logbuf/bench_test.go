package logbuf

import (
	"testing"
)

// BenchmarkOffer times the writer's instructions alone: one goroutine, and a reader that only moves its position.
func BenchmarkOffer(b *testing.B) {
	for name, kind := range map[string]Kind{"concurrent": KindConcurrent, "exclusive": KindExclusive} {
		b.Run(name, func(b *testing.B) {
			p := small(kind)
			p.TermLength, p.Window = 4<<20, 2<<20
			r := newRig(b, p)
			w, msg := r.writer(1), make([]byte, 32)
			r.subscribe(1)
			for b.Loop() {
				if _, err := w.Offer(msg); err != nil {
					r.values.StoreInt64(recordLength, w.Position())
				}
			}
		})
	}
}
