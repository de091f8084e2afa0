package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

const (
	notesName    = "archive.notes"
	notesVersion = 1
)

// notes is a small file of what upstream's catalog has no room for. It exists only while there is something to note.
type notes struct {
	disk
	mu sync.Mutex
	notesContent
}

type notesContent struct {
	Version int
	// Spans has, for each recording with more than one span, those before the one in its entry.
	Spans map[int64][]span `json:",omitempty"`
	// Pending has the operations that have begun and not ended.
	Pending []intent `json:",omitempty"`
}

func (n *notesContent) decode(data []byte) error {
	if err := json.Unmarshal(data, n); err != nil {
		return kindError{err, ErrDamaged}
	}
	if n.Version != notesVersion {
		return fmt.Errorf("its format has version %d, and only %d can be read", n.Version, notesVersion)
	}
	for id, spans := range n.Spans {
		if slices.ContainsFunc(spans, func(s span) bool { return !s.valid() }) {
			return errorf(ErrDamaged, "recording %d has the spans %v", id, spans)
		}
	}
	if i := slices.IndexFunc(n.Pending, func(in intent) bool { return !in.valid() }); i >= 0 {
		return errorf(ErrDamaged, "it has the operation %+v", n.Pending[i])
	}
	return nil
}

func (n *notes) load() error {
	data, err := n.readFile(notesName)
	if err == nil {
		err = n.decode(data)
	}
	return failed(ignoreMissing(err), "cannot read %s", n.Path(notesName))
}

// change edits the notes and writes them. Memory keeps the edit even if that fails.
func (n *notes) change(edit func(*notesContent)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.Version = notesVersion; n.Spans == nil {
		n.Spans = map[int64][]span{}
	}
	edit(&n.notesContent)
	maps.DeleteFunc(n.Spans, func(_ int64, spans []span) bool { return len(spans) == 0 })
	if len(n.Spans)+len(n.Pending) == 0 {
		return failed(errors.Join(ignoreMissing(n.Remove(notesName)), n.Sync()), "cannot remove %s", notesName)
	}
	data, err := json.Marshal(&n.notesContent)
	if err == nil {
		err = n.replaceFile(notesName, data)
	}
	return failed(err, "cannot write %s", notesName)
}

func (n *notes) spansOf(id int64) []span {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.Spans[id])
}

func (n *notes) pending() []intent {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.Pending)
}
