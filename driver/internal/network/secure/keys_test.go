package secure

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// The values are those of RFC 9001, appendices A.1 and A.5.
func TestKeysAreDerivedAsInQUIC(t *testing.T) {
	initial := secret(must(hex.DecodeString("c00cf151ca5be075ed0ebfb5c80323c42d6b7db67881289af4008f1f6c357aea")))
	expect(t, "key", hex.EncodeToString(initial.expand("quic key", 16)), "1f369613dd76d5467730efcbe3b1a22d")
	expect(t, "iv", hex.EncodeToString(newKey(initial).nonceFor(0)), "fa044b2f42a3fd3b46fb255c")
	k := newKey(must(hex.DecodeString("9ac312a7f877468ebe69422748ad00a15443f18203a07d6060f688f30f21632b")))
	expect(t, "nonce", hex.EncodeToString(k.nonceFor(654360564)), "e0459b3474bdd0e46d417eb0")
	expect(t, "next secret", hex.EncodeToString(k.next().secret), "1223504755036d556342ee9361d253421a826c9ecdf3c7148684b36b714881f9")
}

func TestKeysChangeBeforeTheirLimits(t *testing.T) {
	const first = 1<<defaultGenerationBits - 2
	s := secret(make([]byte, 48))
	n := &Network{generationBits: defaultGenerationBits, config: Config{Counters: must(counters.NewHeap(32, 0).AllocateSecurity(clock.Now{}))}}
	from, to := sealer{network: n, number: first, key: newKey(s)}, newOpener(s, first, defaultGenerationBits)
	var sealed [4][]byte
	for i := range sealed {
		sealed[i] = from.seal(nil, wire.KindSealed, []byte("x"))
	}
	for _, i := range []int{3, 0, 2, 1} {
		e, _ := wire.ParseEnvelope(sealed[i])
		_, underFirstKey := newKey(s).open(e, bytes.Clone(sealed[i]))
		expect(t, "under the first key", underFirstKey, i < 2)
		expect(t, "contents", string(must(to.open(e, sealed[i]))), "x")
	}

	open := func() error {
		d := from.seal(nil, wire.KindSealed, nil)
		e, _ := wire.ParseEnvelope(d)
		_, err := to.open(e, d)
		return err
	}
	from.number += windowLength
	expect(t, "error", open(), nil)
	expect(t, "keys kept once the window has passed the old one", len(to.keys), 1)
	to.forgeries = integrityLimit
	expect(t, "the key is given up at the integrity limit", errors.Is(open(), errUnknownKey), true)
}

func TestTheReplayWindowAgreesWithASet(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	const first = 1000
	w, seen, next := replayWindow{floor: first, next: first}, map[uint64]bool{}, uint64(first)
	for range 200_000 {
		spread := []uint64{3, 100, 2 * windowLength}[r.IntN(3)]
		n := next - min(next, r.Uint64N(spread))
		if r.IntN(50) == 0 {
			n = next + r.Uint64N(spread)
		}
		want := !seen[n] && n >= first && n+windowLength >= next
		if w.fresh(n) != want {
			t.Fatalf("with %d next, %d counts as fresh: %t", next, n, !want)
		}
		if want {
			w.mark(n)
			seen[n], next = true, max(next, n+1)
		}
	}
}
