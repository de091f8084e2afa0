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
//
// A change in place relies only on a sector being written whole or not at all: an entry's header lies in one sector,
// and so do its positions. Any other change writes a new file and renames it.
type catalog struct {
	disk
	checksum Checksum // of entries

	// commit is held through each change, with its syncs.
	commit    sync.Mutex
	nextID    int64
	end       int64       // where the next entry goes
	deleted   int         // entries in the file that a rewrite would drop
	inDoubt   atomic.Bool // a write has failed, so the file may differ from memory in any way that was attempted
	alignment int         // of entries

	// mu guards the rest and the entries' records. It is not held during a sync, but for that of a rewrite.
	mu      sync.RWMutex
	file    vfs.File
	entries []*entry // by id
}

// parse reads the file's content, and returns the damage that it skipped. It fails if this is not a catalog at all.
func (c *catalog) parse(data []byte) (damage []error, err error) {
	if len(data) < catalogHeaderLength {
		return nil, errorf(ErrDamaged, "it is only %d bytes long", len(data))
	}
	if major := le.Uint32(data) >> 16; major != catalogVersion>>16 {
		return nil, fmt.Errorf("its format has major version %d, and only %d can be read", major, catalogVersion>>16)
	}
	c.nextID, c.alignment = int64(le.Uint64(data[offNextID:])), int(le.Uint32(data[offAlignment:]))
	if c.alignment < 8 || c.alignment > 4096 || bits.OnesCount(uint(c.alignment)) != 1 || c.nextID < 0 || c.nextID > maxPosition {
		return nil, errorf(ErrDamaged, "its header gives an alignment of %d and a next id of %d", c.alignment, c.nextID)
	}
	used, lastID := len(bytes.TrimRight(data, "\x00")), int64(-1)
	var skipped error // since the last sound entry
	c.end = catalogHeaderLength
	for offset := catalogHeaderLength; offset < used; {
		var r record
		length, err := r.decode(data[offset:], c.alignment)
		if err == nil && r.ID <= lastID {
			err = fmt.Errorf("its id, %d, does not follow %d", r.ID, lastID)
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
	return damage, nil
}

func (c *catalog) damageAtEnd(cause error) error {
	return errorf(ErrDamaged, "the entry at offset %d of %s is damaged, and its recording cannot be found: %v", c.end, c.Path(catalogName), cause)
}

func isZero(b []byte) bool { return len(bytes.TrimLeft(b, "\x00")) == 0 }

// load reads the file.
func (c *catalog) load() (data []byte, damage []error, err error) {
	if data, err = c.readFile(catalogName, maxCatalogLength); err == nil {
		damage, err = c.parse(data)
	}
	return data, damage, failed(err, "cannot read %s", c.Path(catalogName))
}

// open loads the catalog, or makes it, and readies it for changes.
func (c *catalog) open() (damage []error, err error) {
	data, damage, err := c.load()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		c.alignment = catalogAlignment
		// Segments that have lost their catalog must not be overwritten by new recordings.
		names, err := c.List()
		for _, name := range names {
			if id, _, ok := parseSegmentName(name); ok && id < maxPosition {
				c.nextID = max(c.nextID, id+1)
			}
		}
		if err != nil {
			return nil, err
		}
		return nil, c.rewrite()
	case err != nil:
		return nil, err
	case len(damage) > 0:
		if err := c.replaceFile(fmt.Sprintf("%s.damaged-%08x", catalogName, CRC32.of(data)), data, 0); err != nil {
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
	if c.inDoubt.Load() {
		// If there is no room to drop the torn entry now, that can wait for the first change.
		_ = c.rewrite()
	}
	return nil, nil
}

// rewrite replaces the file with what memory holds. The caller holds commit.
func (c *catalog) rewrite() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rewriteLocked()
}

func (c *catalog) rewriteLocked() error {
	c.inDoubt.Store(true)
	c.closeFile()
	data := make([]byte, catalogHeaderLength, max(c.end, catalogHeaderLength))
	le.PutUint32(data, catalogVersion)
	le.PutUint32(data[4:], catalogHeaderLength)
	le.PutUint64(data[offNextID:], uint64(c.nextID))
	le.PutUint32(data[offAlignment:], uint32(c.alignment))
	for _, e := range c.entries {
		e.offset, e.size = int64(len(data)), shm.Align(e.length(), c.alignment)
		data = e.appendTo(data, e.size, c.checksum)
	}
	if len(data) > maxCatalogLength {
		return errCatalogFull
	}
	err := c.replaceFile(catalogName, data, minCatalogLength)
	if err == nil {
		c.file, err = c.Open(catalogName, vfs.Update)
	}
	if err != nil {
		return failed(err, "cannot write the catalog")
	}
	c.end, c.deleted = int64(len(data)), 0
	c.inDoubt.Store(false)
	return nil
}

var errCatalogFull = errorf(ErrNoSpace, "the catalog has reached its limit of 2 GiB: purge some recordings")

func (c *catalog) closeFile() {
	if c.file != nil {
		c.file.Close()
		c.file = nil
	}
}

// settleFile makes sure that the file says what memory does.
func (c *catalog) settleFile() error {
	c.commit.Lock()
	defer c.commit.Unlock()
	return c.repair()
}

// repair is settleFile for a caller that holds commit.
func (c *catalog) repair() error {
	if c.inDoubt.Load() {
		return c.rewrite()
	}
	return nil
}

// write writes to the file and syncs it. The caller holds commit.
func (c *catalog) write(b []byte, offset int64) error {
	_, err := c.file.WriteAt(b, offset)
	if err == nil {
		err = c.syncFile(c.file)
	}
	return c.doubt(err)
}

func (c *catalog) doubt(err error) error {
	if err != nil {
		c.inDoubt.Store(true)
	}
	return failed(err, "cannot write the catalog")
}

// add gives e the next id and appends it.
func (c *catalog) add(e *entry) error {
	c.commit.Lock()
	defer c.commit.Unlock()
	if c.deleted > max(1024, len(c.entries)) {
		c.inDoubt.Store(true) // a rewrite drops them
	}
	if err := c.repair(); err != nil {
		return err
	}
	e.ID, e.offset, e.size = c.nextID, c.end, shm.Align(e.length(), c.alignment)
	if e.offset+int64(e.size) > maxCatalogLength {
		return errCatalogFull
	}
	c.nextID++
	if _, err := c.file.WriteAt(le.AppendUint64(nil, uint64(c.nextID)), offNextID); err != nil {
		return c.doubt(err)
	}
	// The length goes last, because it makes the entry visible.
	b := e.appendTo(nil, e.size, c.checksum)
	if err := c.write(b[4:], e.offset+4); err != nil {
		return err
	}
	if err := c.write(b[:4], e.offset); err != nil {
		return err
	}
	c.end += int64(e.size)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = append(c.entries, e)
	return nil
}

// update changes e in memory and in the file. A power cut may keep the change to the header without that to the positions,
// or the reverse. change runs under mu, and may refuse. If the write fails, memory keeps the change, and the file gets it
// when it next can be written.
func (c *catalog) update(e *entry, change func(*record) error) error {
	c.commit.Lock()
	defer c.commit.Unlock()
	if rewritten, err := c.apply(e, change); rewritten || err != nil {
		return err
	}
	return c.doubt(c.syncFile(c.file))
}

// apply is update but for the sync of a change in place.
func (c *catalog) apply(e *entry, change func(*record) error) (rewritten bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := e.record
	if err := change(&changed); err != nil {
		return false, err
	}
	fixed := func(r record) Descriptor {
		r.StopTime, r.StartPosition, r.StopPosition, r.SessionID = 0, 0, 0, 0
		return r.Descriptor
	}
	inPlace := fixed(changed) == fixed(e.record) && c.alignment%catalogAlignment == 0
	if e.record = changed; e.state == stateDeleted {
		i, _ := c.search(e.ID)
		c.entries = slices.Delete(c.entries, i, i+1)
		c.deleted++
	}
	if !inPlace || c.inDoubt.Load() {
		return true, c.rewriteLocked()
	}
	_, err = c.file.WriteAt(e.appendTo(nil, e.size, c.checksum), e.offset)
	return false, c.doubt(err)
}

// checkpoint notes that e is synced up to position, so that recovery starts there. It does not sync the note.
// word is room for it.
func (c *catalog) checkpoint(e *entry, position int64, word *[8]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.last.To = position
	if !c.inDoubt.Load() {
		le.PutUint64(word[:], uint64(position))
		if _, err := c.file.WriteAt(word[:], e.offset+offSynced); err != nil {
			c.inDoubt.Store(true)
		}
	}
}

// search returns the index of the first entry whose id is at least id. The caller holds mu.
func (c *catalog) search(id int64) (int, bool) {
	return slices.BinarySearchFunc(c.entries, id, func(e *entry, id int64) int { return cmp.Compare(e.ID, id) })
}

// syncCheckpoints makes the checkpoints durable.
func (c *catalog) syncCheckpoints() error {
	c.commit.Lock()
	defer c.commit.Unlock()
	if c.inDoubt.Load() {
		return c.rewrite()
	}
	return c.doubt(c.syncFile(c.file))
}
