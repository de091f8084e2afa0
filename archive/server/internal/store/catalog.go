package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/aeron/aeron/archive/server/internal/vfs"
	"github.com/aeron/aeron/internal/shm"
)

const (
	catalogName         = "archive.catalog"
	catalogVersion      = 3<<16 | 1<<8
	catalogHeaderLength = 32
	offNextID           = 8
	offAlignment        = 16
	catalogAlignment    = 64
	minCatalogLength    = 1 << 20 // upstream's tools see only as much of a live catalog as it had when they mapped it
	maxCatalogLength    = math.MaxInt32
)

// catalog is the file that lists the recordings, and a copy of it in memory.
type catalog struct {
	disk
	checksum  Checksum // of entries
	minLength int64

	// commit is held through each change, with its syncs.
	commit    sync.Mutex
	nextID    int64
	end       int64 // where the next entry goes
	deleted   int   // entries in the file that a rewrite would drop
	alignment int   // of entries
	// After a failed write or sync the file is in doubt, until repair has written these entries again.
	inDoubt  atomic.Bool
	doubtful []*entry

	// mu guards the rest and the entries' records. It is held during a sync only by a rewrite.
	mu      sync.RWMutex
	file    vfs.File // nil if a rewrite failed half way
	entries []*entry // by id
}

// parse reads the file's content, and returns its highest id and the damage that it skipped.
// It fails if this is not a catalog at all.
func (c *catalog) parse(data []byte) (lastID int64, damage []error, err error) {
	if len(data) < catalogHeaderLength {
		return 0, nil, errorf(ErrDamaged, "it is only %d bytes long", len(data))
	}
	if major := le.Uint32(data) >> 16; major != catalogVersion>>16 {
		return 0, nil, fmt.Errorf("its format has major version %d, and only %d can be read", major, catalogVersion>>16)
	}
	c.nextID, c.alignment = int64(le.Uint64(data[offNextID:])), int(le.Uint32(data[offAlignment:]))
	if c.alignment < catalogAlignment || c.alignment > 4096 || bits.OnesCount(uint(c.alignment)) != 1 || c.nextID < 0 || c.nextID > maxPosition {
		return 0, nil, errorf(ErrDamaged, "its header gives an alignment of %d and a next id of %d", c.alignment, c.nextID)
	}
	used, lastID := len(bytes.TrimRight(data, "\x00")), int64(-1)
	var skipped error // since the last sound entry
	c.end = catalogHeaderLength
	for offset := catalogHeaderLength; offset < used; {
		var r record
		length, err := r.decode(data[offset:], c.alignment)
		if err == nil {
			err = c.checkOrder(&r, data[offset:], length, lastID)
		}
		if err != nil {
			skipped = cmp.Or(skipped, err)
			offset += c.alignment
			continue
		}
		if skipped != nil {
			damage, skipped = append(damage, c.damageAtEnd(skipped)), nil
		}
		if r.state == stateDeleted {
			c.deleted++
		} else {
			c.entries = append(c.entries, &entry{record: r, offset: int64(offset), size: length})
		}
		lastID, offset = r.ID, offset+length
		c.end = int64(offset)
	}
	if skipped != nil {
		c.inDoubt.Store(true)
		// An append that was cut short has no length yet. It was never reported, and is no damage.
		if !isZero(data[c.end:min(int(c.end)+4, len(data))]) {
			damage = append(damage, c.damageAtEnd(skipped))
		}
	}
	c.nextID = max(c.nextID, lastID+1)
	return lastID, damage, nil
}

// checkOrder checks an entry, which b starts with, against its neighbours, so that damage to it hides none of them.
func (c *catalog) checkOrder(r *record, b []byte, length int, lastID int64) error {
	var next record
	follows := func(offset int, id int64) bool {
		_, err := next.decode(b[offset:], c.alignment)
		return err == nil && next.ID > id
	}
	// Upstream changes entries without their CRC, so that can only clear one of suspicion.
	sound := func() bool { return le.Uint32(b[offEntryChecksum:]) == CRC32C.of(b[entryHeaderLength:length]) }
	switch needed := shm.Align(r.length(), c.alignment); {
	case r.ID <= lastID:
		return fmt.Errorf("its id, %d, does not follow %d", r.ID, lastID)
	case r.ID > lastID+1 && follows(length, lastID) && next.ID <= r.ID && !sound():
		return fmt.Errorf("its id, %d, is not below the next, %d", r.ID, next.ID)
	case length > needed && follows(needed, r.ID):
		return fmt.Errorf("its length, %d, takes in the next entry", length-entryHeaderLength)
	}
	return nil
}

func (c *catalog) damageAtEnd(cause error) error {
	return errorf(ErrDamaged, "the entry at offset %d of %s is damaged, and its recording cannot be found: %v", c.end, c.Path(catalogName), cause)
}

func isZero(b []byte) bool { return len(bytes.TrimLeft(b, "\x00")) == 0 }

// load reads the file. Its damage includes segments whose entries have gone from the end, as with an older copy of the file.
func (c *catalog) load() (data []byte, damage []error, err error) {
	names, err := c.List() // first, because a running archive makes an entry before its segments
	if err != nil {
		return nil, nil, err
	}
	lastID := int64(-1)
	if data, err = c.readFile(catalogName); err == nil {
		lastID, damage, err = c.parse(data)
	}
	highest := int64(-1)
	for _, name := range names {
		if id, _, ok := parseSegmentName(name); ok && id < maxPosition-1 {
			highest = max(highest, id)
		}
	}
	if highest > lastID {
		c.nextID = max(c.nextID, highest+1) // so that no new recording overwrites them
		damage = append(damage, errorf(errNoEntry, "%s has no entry from recording %d on, but there are segments up to recording %d",
			c.Path(catalogName), lastID+1, highest))
	}
	return data, damage, failed(err, "cannot read %s", c.Path(catalogName))
}

// openCatalog loads the catalog, or makes it, and readies it for changes.
func (c *catalog) openCatalog() (damage []error, err error) {
	data, damage, err := c.load()
	unreadable := slices.ContainsFunc(damage, func(err error) bool { return c.inDoubt.Load() || !errors.Is(err, errNoEntry) })
	switch {
	case errors.Is(err, fs.ErrNotExist):
		c.alignment = catalogAlignment
		return damage, c.rewrite()
	case err != nil:
		return nil, err
	case unreadable:
		if err := c.replaceFile(fmt.Sprintf("%s.damaged-%08x", catalogName, CRC32.of(data)), data); err != nil {
			return nil, err
		}
		return damage, c.rewrite()
	}
	if c.file, err = c.Open(catalogName, vfs.Update); err != nil {
		return nil, err
	}
	// A process that was killed leaves changes that can be read but are not yet durable.
	if err := errors.Join(c.syncFile(c.file), c.syncDir()); err != nil {
		return nil, err
	}
	return damage, c.repair()
}

func (c *catalog) closeFile() {
	if c.file != nil {
		c.file.Close()
		c.file = nil
	}
}

// search returns the index of the first entry whose id is at least id. The caller holds mu.
func (c *catalog) search(id int64) (int, bool) {
	return slices.BinarySearchFunc(c.entries, id, func(e *entry, id int64) int { return cmp.Compare(e.ID, id) })
}
