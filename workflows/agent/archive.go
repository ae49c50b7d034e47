package agent

import (
	"context"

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
	return s.changeFilesystem(ctx, "DEST_DISK", isInEtc(s.env["DEST_PATH"]), func(root string) error {
		_, err := s.unpack(ctx, s.client.Archive, root, s.env["DEST_PATH"])
		return err
	})
}
