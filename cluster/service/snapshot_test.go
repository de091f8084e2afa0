package service

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/aeron/aeron/cluster/internal/codec"
)

// frame is one message of a snapshot.
type frame struct {
	data     []byte
	reserved int64
}

func nodeAt(position int64, svc Service) *node {
	return &node{svc: svc, cfg: Config{AppVersion: 1}, cluster: Cluster{position: position}}
}

// written returns the snapshot of a node that has two sessions.
func written(t testing.TB, write func(io.Writer) error) (frames []frame) {
	n := nodeAt(4096, &recorder{onWrite: write})
	n.cluster.unit = nanoseconds
	n.cluster.addSession(&message{SessionID: 9, StreamID: 1, Channel: "b"})
	n.cluster.addSession(&message{SessionID: 2, StreamID: 1, Channel: "a", Principal: "ann"})
	check(t, n.writeSnapshot(&snapshotWriter{frameLength: 64, longest: 256, send: func(msg []byte, seal int64) error {
		frames = append(frames, frame{bytes.Clone(msg), seal})
		return nil
	}}))
	return frames
}

func restore(frames []frame) (n *node, state string, err error) {
	svc := &recorder{events: make(chan string, 1)}
	n = nodeAt(4096, svc)
	err = n.readSnapshot(&snapshotReader{receive: func() ([]byte, int64, error) {
		if len(frames) == 0 {
			return nil, 0, io.EOF
		}
		next := frames[0]
		frames = frames[1:]
		return next.data, next.reserved, nil
	}})
	close(svc.events)
	return n, strings.TrimPrefix(<-svc.events, "restored "), err
}

func writing(parts ...string) func(io.Writer) error {
	return func(w io.Writer) (err error) {
		for _, part := range parts {
			if part == "" {
				err = errors.Join(err, w.(interface{ Flush() error }).Flush())
			} else if _, failure := io.WriteString(w, part); failure != nil {
				return failure
			}
		}
		return err
	}
}

func unsealed(frames []frame) []frame {
	frames = slices.Clone(frames)
	for i := range frames {
		frames[i].reserved = 0
	}
	return frames
}

func TestSnapshotComesBackWithOrWithoutSeals(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		parts := make([]string, random.IntN(8))
		for i := range parts {
			parts[i] = strings.Repeat(string(rune('a'+i)), random.IntN(1<<random.IntN(11)))
		}
		frames := written(t, writing(parts...))
		for _, frames := range [][]frame{frames, unsealed(frames)} {
			n, state, err := restore(frames)
			c := &n.cluster
			if err != nil || state != strings.Join(parts, "") || c.unit != nanoseconds || len(c.sessions) != 2 || c.sessions[0].principal != "ann" {
				t.Fatalf("%q comes back as %q, %+v, %v", parts, state, c, err)
			}
		}
	}
}

func TestSnapshotKeepsFlushedRecordsApart(t *testing.T) {
	var lengths []int
	for _, f := range written(t, writing("a", "bc", "", "", "def", "", strings.Repeat("g", 200), "", strings.Repeat("h", 300)))[4:] {
		lengths = append(lengths, len(f.data))
	}
	if want := []int{3, 3, 200, 256, 44}; !slices.Equal(lengths, want) {
		t.Errorf("the messages have lengths %v, want %v", lengths, want)
	}
}

func TestAnyDamageToASnapshotIsFound(t *testing.T) {
	const state = "firstsecondthird"
	good := written(t, writing("first", "", "second", "", "third"))
	refuses := func(what string, i int, frames []frame) {
		t.Helper()
		if _, got, err := restore(frames); !errors.Is(err, ErrDamagedSnapshot) || !strings.HasPrefix(state, got) {
			t.Errorf("%s message %d gives %q, %v", what, i, got, err)
		}
	}
	for i, f := range good {
		refuses("cutting at", i, good[:i])
		refuses("dropping", i, slices.Delete(slices.Clone(good), i, i+1))
		refuses("repeating", i, slices.Insert(slices.Clone(good), i, f))
		for bit := range 64 + 8*len(f.data) {
			frames, changed := slices.Clone(good), frame{bytes.Clone(f.data), f.reserved}
			if bit < 64 {
				changed.reserved ^= 1 << bit
			} else {
				changed.data[bit/8-8] ^= 1 << (bit % 8)
			}
			frames[i] = changed
			refuses("a wrong bit in", i, frames)
		}
	}
	for i := range 4 {
		refuses("cutting Java's at", i, unsealed(good)[:i])
	}
}

func TestSnapshotOfAnotherPositionOrVersionIsRefused(t *testing.T) {
	for want, m := range map[string]message{
		"position 8":    {ID: codec.ServiceSnapshot, Position: 8},
		"type 1":        {ID: 1, Position: 4096},
		"version 1.0.0": {ID: codec.ServiceSnapshot, Position: 4096, AppVersion: 1 << 16},
		"time unit 3":   {ID: codec.ServiceSnapshot, Position: 4096, TimeUnit: 3},
	} {
		m.Template = codec.SnapshotMarker
		if _, _, err := restore([]frame{{data: m.Append(nil)}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q in it", m, err, want)
		}
	}
}

// FuzzReadSnapshot reads messages that each follow a length of one byte and a reserved value.
func FuzzReadSnapshot(f *testing.F) {
	good := written(f, writing("state"))
	for _, frames := range [][]frame{good, unsealed(good)} {
		var data []byte
		for _, f := range frames {
			data = append(binary.LittleEndian.AppendUint64(append(data, byte(len(f.data))), uint64(f.reserved)), f.data...)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var frames []frame
		for len(data) >= 9 {
			end := min(9+int(data[0]), len(data))
			frames, data = append(frames, frame{data[9:end], int64(binary.LittleEndian.Uint64(data[1:]))}), data[end:]
		}
		n, _, err := restore(frames)
		if err != nil && !errors.Is(err, ErrDamagedSnapshot) && !strings.Contains(err.Error(), "application version") {
			t.Fatalf("the error does not name the damage: %v", err)
		}
		for s := range n.cluster.Sessions() {
			if n.cluster.Session(s.id) != s {
				t.Fatalf("session %d cannot be found", s.id)
			}
		}
	})
}
