package base

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot/ingot/hookos/internal/kmod"
)

// chooseFirmware returns the files of dir that modules ask for, in order of
// name. Modules also name files that Debian may not distribute, and those that
// a card only needs for an update; they are passed over.
func chooseFirmware(dir fs.FS, modules []kmod.Module) ([]string, error) {
	var names []string
	for _, module := range modules {
		for _, pattern := range module.Firmware {
			matches, err := fs.Glob(dir, pattern)
			if err != nil {
				return nil, fmt.Errorf("firmware %s of kernel module %s: %w", pattern, module.Path, err)
			}
			names = append(names, matches...)
		}
	}
	// A pattern also matches folders, and links into packages that are not here.
	names = slices.DeleteFunc(names, func(name string) bool {
		info, err := fs.Stat(dir, name)
		return err != nil || info.IsDir()
	})
	slices.Sort(names)
	return slices.Compact(names), nil
}

// firmwareRecords compresses each file by itself, so that a machine unpacks only
// what its own cards need.
func firmwareRecords(ctx context.Context, dir fs.FS, names []string) ([]cpio.Record, error) {
	// The kernel wants the size in the frame's header, which a single segment always has.
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithSingleSegment(true))
	if err != nil {
		return nil, err
	}
	defer packer.Close()
	records := make([]cpio.Record, len(names))
	return records, inParallel(ctx, len(names), func(i int) error {
		content, err := fs.ReadFile(dir, names[i])
		records[i] = fileRecord("/lib/firmware/"+names[i]+".zst", packer.EncodeAll(content, nil))
		return err
	})
}
