package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/archive/server"
)

type verifyReport struct {
	Recordings []verifiedRecording `json:"recordings"`
	Damaged    int                 `json:"damaged"`
}

type verifiedRecording struct {
	ID          int64  `json:"id"` // -1 for a part of the catalog
	Position    int64  `json:"position"`
	Bytes       int64  `json:"bytes"`
	Checksummed int64  `json:"checksummed_bytes"`
	Damage      string `json:"damage,omitempty"`
}

func (r *verifyReport) add(v server.Verification) {
	verified := verifiedRecording{ID: v.RecordingID, Position: v.Position, Bytes: v.Bytes, Checksummed: v.Checksummed}
	if v.Damage != nil {
		verified.Damage = v.Damage.Error()
		r.Damaged++
	}
	r.Recordings = append(r.Recordings, verified)
}

func (r *verifyReport) print(w io.Writer) {
	var sound, checksummed int64
	for _, v := range r.Recordings {
		if v.Damage != "" {
			fmt.Fprintln(w, printable(v.Damage))
		}
		sound, checksummed = sound+v.Bytes, checksummed+v.Checksummed
	}
	fmt.Fprintf(w, "recordings: %d, damaged: %d; %s read without fault\n", len(r.Recordings), r.Damaged, byteSize(sound))
	if checksummed < sound {
		fmt.Fprintf(w, "%s of that has no known checksum, so only its headers were checked\n", byteSize(sound-checksummed))
	}
}

func newVerifyCommand() *cobra.Command {
	var (
		cfg server.Config
		out reporter
	)
	cmd := &cobra.Command{
		Use:   "verify --archive-dir PATH [ID...]",
		Short: "Check an archive's files for damage",
		Long: `Read every frame and checksum of the given recordings, or of all, and exit with status 1 if any is damaged.

It changes nothing and needs no driver. An archive may be running in the directory.`,
		Example: `  aeron archive verify --archive-dir /var/lib/aeron-archive
  aeron archive verify --archive-dir history --json 3 4`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if strings.TrimSpace(cfg.Dir) == "" {
				return usagef("give the archive's directory with --archive-dir")
			}
			ids := make([]int64, len(args))
			for i, arg := range args {
				if ids[i], err = parseRecordingID(arg); err != nil {
					return err
				}
			}
			if err := cfg.Check(); err != nil {
				return usageError{err}
			}
			found := &verifyReport{Recordings: []verifiedRecording{}}
			for v, err := range server.Verify(cmd.Context(), cfg, ids...) {
				if err != nil {
					return err
				}
				found.add(v)
			}
			if err := out.write(cmd.OutOrStdout(), found); err != nil || found.Damaged == 0 {
				return err
			}
			return fmt.Errorf("damaged recordings: %d", found.Damaged)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&cfg.Dir, "archive-dir", "", "the `directory` that holds the recordings")
	flags.StringVar((*string)(&cfg.ReplayChecksum), "replay-checksum", "none", "the `checksum` with which upstream's Archive recorded there: CRC-32C, CRC-32 or none")
	flags.BoolVar(&out.json, "json", false, "print JSON")
	cobra.CheckErr(cmd.MarkFlagDirname("archive-dir"))
	return cmd
}
