package workflows

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/ingot/ingot/internal/supply"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// ImageSource readies an image for machines to fetch. It returns the image's
// URL, and the digest of the index that vouches for its content.
type ImageSource func(ctx context.Context, source string) (url, indexDigest string, err error)

// Supplies fetches on the admin machine what actions need besides a disk image.
type Supplies struct {
	// Archive takes a URL, or a path on the admin machine.
	Archive func(ctx context.Context, source string) (supply.File, error)
}

func (e *Engine) supplyRoutes(router chi.Router) {
	router.Post(protocol.ImagePath, authenticated(e, holdsAgentToken, e.image))
	router.Post(protocol.ArchivePath, authenticated(e, holdsAgentToken, e.archive))
}

func (e *Engine) image(ctx context.Context, s session, in protocol.ImageRequest) (protocol.Image, error) {
	action, err := s.running(protocol.ActionImage)
	if err != nil {
		return protocol.Image{}, err
	}
	if action.Environment["IMG_URL"] == "" {
		return protocol.Image{}, refusef("the action sets no IMG_URL")
	}
	url, indexDigest, err := e.options.Images(ctx, action.Environment["IMG_URL"])
	if err != nil {
		return protocol.Image{}, fetchFailure(err)
	}
	return protocol.Image{URL: url, IndexDigest: indexDigest}, e.rememberDisk(ctx, s, action.Environment[destDisk], in.Disk)
}

func (e *Engine) archive(ctx context.Context, s session, _ nothing) (supply.File, error) {
	action, err := s.running(protocol.ActionArchive, protocol.ActionLayer)
	if err != nil {
		return supply.File{}, err
	}
	source, checksum := action.Environment["ARCHIVE_URL"], strings.ToLower(action.Environment["TARFILE_CHECKSUM"])
	if source == "" {
		return supply.File{}, refusef("the action sets no ARCHIVE_URL")
	}
	if e.options.Supplies.Archive == nil {
		return supply.File{}, refusef("this server fetches no archives")
	}
	file, err := e.options.Supplies.Archive(ctx, source)
	if err != nil {
		return supply.File{}, fetchFailure(err)
	}
	if checksum != "" && !slices.Contains(file.Checksums, checksum) {
		return supply.File{}, refusef("TARFILE_CHECKSUM is %q, and the archive has %s: check both", checksum, strings.Join(file.Checksums, " and "))
	}
	return file, nil
}

// fetchFailure makes err fail the action, unless Ingot is stopping. That must
// not fail a Workflow which the next run resumes.
func fetchFailure(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return refusef("%v", err)
}
