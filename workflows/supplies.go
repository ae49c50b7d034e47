package workflows

import (
	"context"
	"errors"

	"github.com/go-chi/chi/v5"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

// ImageSource readies an image for machines to fetch. It returns the image's
// URL, and the digest of the index that vouches for its content.
type ImageSource func(ctx context.Context, source string) (url, indexDigest string, err error)

// Supplies fetches on the admin machine what actions need besides a disk image.
type Supplies struct{}

func (e *Engine) supplyRoutes(router chi.Router) {
	router.Post(protocol.ImagePath, authenticated(e, holdsAgentToken, e.image))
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
	if errors.Is(err, context.Canceled) {
		// Ingot is stopping. That must not fail a Workflow which the next run resumes.
		return protocol.Image{}, err
	}
	if err != nil {
		return protocol.Image{}, refusef("%v", err)
	}
	return protocol.Image{URL: url, IndexDigest: indexDigest}, e.rememberDisk(ctx, s, action.Environment[destDisk], in.Disk)
}
