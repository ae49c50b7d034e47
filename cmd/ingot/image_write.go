package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/installer/disk"
)

const imageSourceHelp = `SOURCE is a path, an HTTP(S) URL or oci://HOST/REPOSITORY:TAG. It holds a whole-disk
image: raw, qcow2 or packed, and compressed or not with gzip, zstd, xz, bzip2 or lz4.
Its name does not matter.`

func newImagePackCommand() *cobra.Command {
	var (
		output     string
		registries registryFlags
	)
	cmd := &cobra.Command{
		Use:   "pack SOURCE -o FILE",
		Short: "Pack an image into hashed chunks without its zeros",
		Long: `Pack an image into hashed chunks without its zeros, the form that is fastest to write.
"ingot create cluster" does this by itself.

` + imageSourceHelp,
		Example: "  ingot image pack ubuntu.qcow2 -o ubuntu.ingot",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if output == "" {
				return usagef("--output needs the name of a file")
			}
			config, err := registries.load()
			if err != nil {
				return err
			}
			packed, err := image.Pack(cmd.Context(), config.Opener(registry.Access{}), args[0], output, imageProgress(cmd.ErrOrStderr(), "Packing"))
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Packed a disk image of %s into %s (index %s)\n",
				humanize.IBytes(uint64(packed.Size)), output, packed.IndexDigest)
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write")
	registries.addTo(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func newImageWriteCommand() *cobra.Command {
	var (
		options    image.WriteOptions
		reimage    bool
		registries registryFlags
	)
	cmd := &cobra.Command{
		Use:   "write SOURCE DEST",
		Short: "Write an image to a disk or a file",
		Long: `Write an image to a disk or a file, erasing what is there. The partition table goes
last, so that a write that fails leaves nothing that would boot.

` + imageSourceHelp + `

DEST is a whole disk that is not mounted or in use, or a file. A file with content
stands for a disk of its size; a new one takes the image's. A DEST that holds an install
by Ingot or a Kubernetes node is left as it is, unless you pass --reimage.`,
		Example: "  ingot image write https://example.com/node.raw.zst /dev/sdb --verify",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if digest, err := hex.DecodeString(options.SHA256); cmd.Flags().Changed("sha256") && (err != nil || len(digest) != sha256.Size) {
				return usagef("--sha256 is %q: give 64 hexadecimal digits, as sha256sum prints them", options.SHA256)
			}
			config, err := registries.load()
			if err != nil {
				return err
			}
			options.Opener = config.Opener(registry.Access{})
			source, dest := args[0], args[1]
			if err := checkUnoccupied(dest); err != nil && !reimage {
				return fmt.Errorf("%w, so it is left as it is: pass --reimage to erase it", err)
			}
			// Unlike /tmp, this is not kept in memory on any distribution.
			if info, err := os.Stat("/var/tmp"); err == nil && info.IsDir() && os.Getenv("TMPDIR") == "" {
				options.ScratchDir = "/var/tmp"
			} else {
				options.ScratchDir = os.TempDir()
			}
			options.Progress = imageProgress(cmd.ErrOrStderr(), "Writing")
			pending, err := image.Write(cmd.Context(), source, dest, options)
			if err != nil {
				return err
			}
			if err := errors.Join(pending.Commit(), pending.Close()); err != nil {
				return err
			}
			checked := ""
			if options.Verify {
				checked = " and read it back"
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s to %s%s\n", redact.URL(source), dest, checked)
			return err
		},
	}
	cmd.Flags().StringVar(&options.SHA256, "sha256", "", "the SHA-256 of SOURCE as served, in `HEX`")
	cmd.Flags().BoolVar(&options.Verify, "verify", false, "read DEST back before making it bootable")
	cmd.Flags().BoolVar(&reimage, "reimage", false, "erase DEST though it holds an install or a node")
	registries.addTo(cmd)
	return cmd
}

// checkUnoccupied is the agent's guard, for a command that knows no install. Looking
// into filesystems takes root, which a file must not need, so of a file it reads only the id.
func checkUnoccupied(dest string) error {
	var occupant disk.Occupant
	info, err := os.Stat(dest)
	switch {
	case err != nil:
		return nil //nolint:nilerr // The writer makes a new file, or says what is wrong.
	case info.Mode().Type() == fs.ModeDevice:
		occupant, err = disk.Examine(dest)
	case info.Mode().IsRegular():
		var id disk.InstallID
		if id, err = disk.ReadInstallID(dest); id.IsFinished() {
			occupant.Install = id
		}
	}
	if err != nil {
		return fmt.Errorf("cannot tell whether %s holds a working node (%w)", dest, err)
	}
	if occupant.Matters() {
		return fmt.Errorf("%s holds %s", dest, occupant)
	}
	return nil
}

// imageProgress prints a line now and then, and none for quick work.
func imageProgress(out io.Writer, verb string) func(done, total int64) {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= 2*time.Second {
			last = time.Now()
			fmt.Fprintf(out, "%s: %s of %s\n", verb, humanize.IBytes(uint64(done)), humanize.IBytes(uint64(total)))
		}
	}
}
