package agent

import (
	"context"
	"errors"

	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/image/supply"
	"github.com/ingot/ingot/internal/installer/untar"
)

// unpackArchive unpacks the running action's ARCHIVE_URL into the root filesystem at dir.
func (s *step) unpackArchive(ctx context.Context, dir string) error {
	_, err := s.unpack(ctx, s.client.Archive, dir, "/", layer.ImagesFolder)
	return err
}

// unpack asks the admin machine for an archive, and unpacks it into the folder dir of root.
func (s *step) unpack(ctx context.Context, ask func(context.Context) (supply.File, error), root, dir string, skipped ...string) (supply.File, error) {
	file, err := ask(ctx)
	if err != nil {
		return file, err
	}
	s.total.Store(file.Size)
	return file, untar.Unpack(supply.NewReader(ctx, file, ask, s.done.Store), root, dir, skipped...)
}

func (s *step) archiveToDisk(ctx context.Context) error {
	unchecked, err := s.flag("INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION")
	if !unchecked {
		err = errors.Join(err, s.require("TARFILE_CHECKSUM"))
	}
	if err := errors.Join(s.require("ARCHIVE_URL", "DEST_DISK", "FS_TYPE", "DEST_PATH"), err); err != nil {
		return err
	}
	return s.changeFilesystem(ctx, "DEST_DISK", isInEtc(s.env["DEST_PATH"]), func(root string) error {
		_, err := s.unpack(ctx, s.client.Archive, root, s.env["DEST_PATH"])
		return err
	})
}
