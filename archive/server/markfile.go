package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aeron/aeron/internal/markfile"
	"github.com/aeron/aeron/internal/sbe"
)

const (
	markName = "archive-mark.dat"
	// linkName is the file that names the mark file's directory, if that is not the archive's.
	linkName    = "archive-mark.lnk"
	markVersion = 3<<16 | 1<<8
)

// createMark takes over the mark file, which is all that keeps upstream's Archive out of the directory, and us out of its.
func (s *Server) createMark() (*markfile.File, error) {
	previous := s.cfg.Dir
	if link, err := os.ReadFile(filepath.Join(s.cfg.Dir, linkName)); err == nil {
		previous = strings.TrimSpace(string(link))
	}
	err := markfile.CheckStopped(filepath.Join(previous, markName))
	if err == nil {
		err = os.MkdirAll(s.cfg.MarkFileDir, 0o755)
	}
	var mark *markfile.File
	if err == nil {
		mark, err = markfile.Create(filepath.Join(s.cfg.MarkFileDir, markName), s.markHeader(), markVersion)
	}
	if errors.Is(err, markfile.ErrActive) {
		err = fmt.Errorf("another archive is using %s: %w", s.cfg.Dir, err)
	}
	return mark, err
}

func (s *Server) markHeader() []byte {
	var unset32 int32 // markfile.Create fills in the version, the times and the process id
	var unset int64
	cfg, driverDir := s.cfg, s.client.Dir()
	headerLength, logLength := int32(markfile.HeaderLength), int32(markfile.ErrorLogLength)
	c := sbe.Schema{ID: 100, Version: 2}.Encoder(nil, 200)
	c.I32(&unset32, &unset32)
	c.I64(&unset, &unset, &unset)
	c.I32(&cfg.ControlStreamID, &cfg.LocalControlStreamID, &cfg.RecordingEventsStreamID, &headerLength, &logLength, &unset32)
	c.I64(&s.id)
	for range 8 { // the block has 128 bytes
		c.I64(&unset)
	}
	c.Text(&cfg.ControlChannel, &cfg.LocalControlChannel, &cfg.RecordingEventsChannel, &driverDir)
	return c.Encoded(true)
}

// linkMark lets tools find the mark file from the archive's directory.
func (s *Server) linkMark() error {
	dir, dirErr := filepath.Abs(s.cfg.Dir)
	markDir, markErr := filepath.Abs(s.cfg.MarkFileDir)
	if err := errors.Join(dirErr, markErr); err != nil {
		return err
	}
	link := filepath.Join(dir, linkName)
	if dir != markDir {
		if old, _ := os.ReadFile(link); string(old) == markDir {
			return nil // the disk may be full
		}
		return os.WriteFile(link, []byte(markDir), 0o644)
	}
	if err := os.Remove(link); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
