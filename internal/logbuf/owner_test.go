package logbuf

import (
	"strings"
	"testing"
)

func TestHoleNamesItsOwner(t *testing.T) {
	r := newRig(t, small(KindConcurrent))
	reader := r.subscribe(1)
	first, second, foreign := r.writer(1), r.writer(2), r.writer(0)
	for _, step := range []struct {
		w    *Writer
		want Tag
	}{{first, TagOf(1)}, {second, TagOf(2)}, {foreign, NoTag}} {
		start := mustOffer(t, first, "before")
		claim, err := step.w.TryClaim(100)
		mustOffer(t, second, "after")
		hole, found := r.flow.FindHole(0, NoEndOfStream)
		if err != nil || !found || hole.Position != start || !hole.Marked() || hole.Owner() != step.want {
			t.Fatalf("found %+v, %v, want a hole of %x at %d: %v", hole, found, step.want, start, err)
		}
		if err := claim.Finish(false); err != nil || r.Pad(hole, true) {
			t.Fatal("padded a frame that was finished after it was found", err)
		}
		wantMessages(t, reader, "before", "after")
	}
}

func TestAnnouncingWriterReservesOnlyWithASlot(t *testing.T) {
	r := newRig(t, small(KindConcurrent))
	reader, w, other := r.subscribe(1), r.writer(1), r.writer(2)
	end := mustOffer(t, w, "alone")
	if last := r.Announce(true); last != end {
		t.Fatal(last)
	}
	for range slotCount {
		other.takeSlot()
	}
	_, err := w.Offer(nil)
	wantError(t, err, ErrAdminAction, "")
	if w.Position() != end || w.Holds() || !other.Holds() {
		t.Fatal("a writer reserved with no slot")
	}
	r.Forget(TagOf(2))
	mustOffer(t, w, "announced")
	if mustOffer(t, w, "and quickly"); w.Holds() || other.Holds() {
		t.Fatal("a slot is still taken")
	}
	wantMessages(t, reader, "alone", "announced", "and quickly")
}

func TestEveryWayOfPublishingFailsOnAnAbandonedLog(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		for name, publish := range map[string]func(*Writer) error{
			"short":     func(w *Writer) error { _, err := w.Offer(nil); return err },
			"long":      func(w *Writer) error { _, err := w.Offer(make([]byte, 500)); return err },
			"fragments": func(w *Writer) error { _, err := w.Offer([]byte(strings.Repeat("x", 5000))); return err },
			"gathered":  func(w *Writer) error { _, err := w.OfferV(0, nil, nil); return err },
			"batch":     func(w *Writer) error { _, _, err := w.OfferBatch(make([][]byte, 3)); return err },
			"claim":     func(w *Writer) error { c, _ := w.TryClaim(8); return c.Finish(true) },
		} {
			r := newRig(t, p)
			r.subscribe(1)
			w := r.writer(1)
			earlier, _ := w.TryClaim(8)
			r.Abandon(earlier.Position())
			r.Readers().Wake(&r.rung)
			if err := earlier.Finish(true); err != nil {
				t.Errorf("%s: a message below the abandoned position gave %v", name, err)
			}
			if err := publish(w); err != errAbandoned || w.Err() != errAbandoned {
				t.Errorf("%s gave %v", name, err)
			}
		}
	})
}

// The message may still be read, so the error must not be that of the Stop, which says that nothing was published.
func TestLateCommitOfAStoppedWriterSaysThatItWasAbandoned(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		r := newRig(t, p)
		r.subscribe(1)
		w := r.writer(1)
		f, end, err := w.reserve(HeaderLength)
		if err != nil {
			t.Fatal(err)
		}
		w.Stop(ErrNotConnected)
		r.Abandon(end - HeaderLength)
		if _, err := w.fill(f, nil, end); err != errAbandoned {
			t.Errorf("the commit gave %v", err)
		}
	})
}
