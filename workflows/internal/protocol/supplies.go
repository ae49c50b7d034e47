package protocol

import (
	"context"

	"github.com/ingot/ingot/internal/supply"
)

// The routes by which an action gets what the admin machine fetches or knows for it.
const (
	ImagePath   = "/v1/image"
	ArchivePath = "/v1/archive"
)

// ImageRequest is the agent's last call before it erases a disk.
type ImageRequest struct {
	// Disk is a name of that disk which lasts from boot to boot. It may have none.
	Disk string `json:"disk,omitempty"`
}

// Image tells where the running action's image is served. The bulk travels in
// the clear, which is much faster; IndexDigest vouches for every byte of it.
type Image struct {
	URL         string `json:"url"`
	IndexDigest string `json:"indexDigest"`
}

// Image waits until the running action's image is ready to be fetched.
func (c *Client) Image(ctx context.Context, request ImageRequest) (out Image, err error) {
	err = c.call(ctx, ImagePath, request, &out)
	return out, err
}

// Archive waits until the running action's ARCHIVE_URL is ready to be fetched.
func (c *Client) Archive(ctx context.Context) (out supply.File, err error) {
	err = c.call(ctx, ArchivePath, nil, &out)
	return out, err
}
