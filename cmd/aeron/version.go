package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/aeron/aeron/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this build",
		Example: "  aeron version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "aeron", describeBuild())
			return err
		},
	}
}

func describeBuild() string {
	return fmt.Sprintf("%s (commit %s, %s, %s/%s), compatible with Aeron %d.%d.%d",
		version.Release(), version.Commit(), runtime.Version(), runtime.GOOS, runtime.GOARCH,
		version.Major, version.Minor, version.Patch)
}
