package rpc

import (
	"bytes"
	"testing"

	dt "github.com/aeron/aeron/internal/duplex/duplextest"
)

func TestStorageFollowsWhatHasArrived(t *testing.T) {
	const length, part = 8 << 20, 16 << 10
	data, parts := dt.Random(length), assembler{}
	e := envelope{kind: typeRequest, payloadLength: length}
	for arrived := 0; arrived < length; arrived += part {
		if _, err := parts.add(&e); err != nil || cap(parts[0].body) > 16*arrived {
			t.Fatalf("%d bytes of storage for %d: %v", cap(parts[0].body), arrived, err)
		}
		e = envelope{kind: typeMore, body: data[arrived : arrived+part]}
	}
	if whole, err := parts.add(&e); !whole || !bytes.Equal(e.body, data) {
		t.Errorf("%d bytes were joined: %v", len(e.body), err)
	}
}

// FuzzDecode runs the decoders without a connection, and so much faster than FuzzRequests and FuzzReplies do.
func FuzzDecode(f *testing.F) {
	message := func(e envelope, body string) []byte { return append(e.appendHeader(nil), body...) }
	f.Add(dt.Script(
		message(envelope{kind: typeRequest, id: 1, metadataLength: 6, payloadLength: 2, timeout: 5}, "\x01\x00k"),
		message(envelope{kind: typeReply, id: 2, status: statusError, payloadLength: 2}, "no"),
		message(envelope{kind: typeMore, id: 1}, "\x01\x00vab"),
	))
	f.Fuzz(func(t *testing.T, script []byte) {
		const longest = 300
		parts, sent := assembler{}, map[uint64][]byte{}
		for m := range dt.Messages(script) {
			var e envelope
			if e.parse(m, longest) != nil {
				return
			}
			if again := append(e.appendHeader(nil), e.body...); !bytes.Equal(again, m) {
				t.Fatalf("%q encodes as %q", m, again)
			}
			sent[e.id] = append(sent[e.id], e.body...)
			if whole, err := parts.add(&e); err != nil {
				return
			} else if !whole {
				continue
			}
			if e.missing() != 0 || !bytes.Equal(e.body, sent[e.id]) || e.status == statusOK && e.payloadLength > longest {
				t.Fatalf("%q was joined as %+v", sent[e.id], e)
			}
			delete(sent, e.id)
			_ = parseMetadata(e.body[:e.metadataLength], Metadata{}) // it must only not panic
		}
	})
}
