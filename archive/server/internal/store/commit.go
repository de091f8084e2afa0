package store

import (
	"errors"
	"slices"

	"github.com/aeron/aeron/archive/server/internal/vfs"
	"github.com/aeron/aeron/internal/shm"
)

// This file changes the catalog. A change in place needs no free space, and relies only on a sector being written whole
// or not at all: an entry's header lies in one sector, and so do its positions. Any other change writes a new file.

// minCompaction is how many deleted entries the file may hold, if it has fewer live ones.
const minCompaction = 1024

var errCatalogFull = errorf(ErrNoSpace, "the catalog has reached its limit of 2 GiB: purge some recordings")

// add gives e the next id and appends it.
func (c *catalog) add(e *entry) error {
	c.commit.Lock()
	defer c.commit.Unlock()
	size := shm.Align(e.length(), c.alignment)
	if c.deleted > max(minCompaction, len(c.entries)) || c.deleted > 0 && c.end+int64(size) > maxCatalogLength {
		_ = c.rewrite() // it only saves space, and repair deals with a failure
	}
	if err := c.repair(); err != nil {
		return err
	}
	e.ID, e.offset, e.size = c.nextID, c.end, size
	if e.offset+int64(size) > maxCatalogLength {
		return errCatalogFull
	}
	c.nextID++
	// The length goes last, because it makes the entry visible.
	b := e.appendTo(nil, size, c.checksum)
	err := c.writeNextID()
	if err == nil {
		err = c.write(b[4:], e.offset+4)
	}
	if err == nil {
		err = c.write(b[:4], e.offset)
	}
	if err != nil {
		return c.doubt(err)
	}
	c.end += int64(size)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = append(c.entries, e)
	return nil
}

func (c *catalog) writeNextID() error {
	_, err := c.file.WriteAt(le.AppendUint64(nil, uint64(c.nextID)), offNextID)
	return err
}

func (c *catalog) write(b []byte, offset int64) error {
	if _, err := c.file.WriteAt(b, offset); err != nil {
		return err
	}
	return c.syncFile(c.file)
}

// writeEntry writes e in its place. The caller holds mu.
func (c *catalog) writeEntry(e *entry) error {
	_, err := c.file.WriteAt(e.appendTo(nil, e.size, c.checksum), e.offset)
	return err
}

func (c *catalog) doubt(err error) error {
	if err != nil {
		c.inDoubt.Store(true)
	}
	return failed(err, "cannot write the catalog")
}

// update changes e's state, spans, positions, stop time or session id. change runs under mu. A power cut may keep
// the change to the header without that to the positions, or the reverse. If the write fails, memory keeps the change,
// and the file gets it when it next can be written.
func (c *catalog) update(e *entry, change func(*record)) error {
	c.commit.Lock()
	defer c.commit.Unlock()
	c.mu.Lock()
	if change(&e.record); e.state == stateDeleted {
		i, _ := c.search(e.ID)
		c.entries = slices.Delete(c.entries, i, i+1)
		c.deleted++
	}
	c.mu.Unlock()
	if !slices.Contains(c.doubtful, e) {
		c.doubtful = append(c.doubtful, e)
	}
	return c.flush()
}

// replace changes anything of e but its id, in one step. change runs under mu.
func (c *catalog) replace(e *entry, change func(*record)) error {
	c.commit.Lock()
	defer c.commit.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	old := e.record
	change(&e.record)
	err := c.rewriteLocked()
	if err != nil {
		e.record = old
	}
	return failed(err, "cannot write the catalog")
}

// checkpoint notes that e is synced up to position, so that recovery starts there. It does not sync the note.
// word is room for it. It reports whether e has readers.
func (c *catalog) checkpoint(e *entry, position int64, word *[8]byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.last.To = position; c.file != nil {
		le.PutUint64(word[:], uint64(position))
		if _, err := c.file.WriteAt(word[:], e.offset+offSynced); err != nil {
			c.inDoubt.Store(true)
		}
	}
	return len(e.readers) > 0
}

// syncCatalog makes the file durably say what memory does.
func (c *catalog) syncCatalog() error {
	c.commit.Lock()
	defer c.commit.Unlock()
	return c.flush()
}

// repairCatalog is syncCatalog, if anything has failed.
func (c *catalog) repairCatalog() error {
	c.commit.Lock()
	defer c.commit.Unlock()
	return c.repair()
}

// repair is flush, if anything has failed. The caller holds commit.
func (c *catalog) repair() error {
	if c.file == nil || c.inDoubt.Load() {
		return c.flush()
	}
	return nil
}

// flush is syncCatalog for a caller that holds commit.
func (c *catalog) flush() error {
	if c.file == nil {
		return c.rewrite()
	}
	err := c.writeDoubtful()
	if err == nil {
		err = c.syncFile(c.file)
	}
	if err == nil {
		c.doubtful = nil
	}
	return c.doubt(err)
}

func (c *catalog) writeDoubtful() error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.inDoubt.Swap(false) {
		// A failed sync may have dropped any write since the last good one, and a failed append leaves part of an entry.
		for _, e := range c.entries {
			if e.writer != nil && !slices.Contains(c.doubtful, e) {
				c.doubtful = append(c.doubtful, e)
			}
		}
		if err := errors.Join(c.writeNextID(), c.file.Truncate(c.end), c.syncFile(c.file)); err != nil {
			return err
		}
		if err := c.file.Truncate(max(c.end, c.minLength)); err != nil {
			return err
		}
	}
	for _, e := range c.doubtful {
		if err := c.writeEntry(e); err != nil {
			return err
		}
	}
	return nil
}

// rewrite replaces the file with what memory holds. The caller holds commit.
func (c *catalog) rewrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return failed(c.rewriteLocked(), "cannot write the catalog")
}

func (c *catalog) rewriteLocked() error {
	data := make([]byte, catalogHeaderLength, max(c.end, catalogHeaderLength))
	le.PutUint32(data, catalogVersion)
	le.PutUint32(data[4:], catalogHeaderLength)
	le.PutUint64(data[offNextID:], uint64(c.nextID))
	le.PutUint32(data[offAlignment:], uint32(c.alignment))
	for _, e := range c.entries {
		data = e.appendTo(data, shm.Align(e.length(), c.alignment), c.checksum)
	}
	if len(data) > maxCatalogLength {
		return errCatalogFull
	}
	if err := c.stage(catalogName, data, c.minLength); err != nil {
		return err
	}
	c.closeFile()
	err := c.install(catalogName)
	if err == nil {
		c.file, err = c.Open(catalogName, vfs.Update)
	}
	if err != nil {
		return err
	}
	c.end, c.deleted, c.doubtful = catalogHeaderLength, 0, nil
	c.inDoubt.Store(false)
	for _, e := range c.entries {
		e.offset, e.size = c.end, shm.Align(e.length(), c.alignment)
		c.end += int64(e.size)
	}
	return nil
}
