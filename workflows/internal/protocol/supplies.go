package protocol

import (
	"context"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/supply"
	"github.com/ingot/ingot/internal/installer/bootentry"
	"github.com/ingot/ingot/internal/installer/drivers"
)

// The routes by which an action gets what the admin machine fetches or knows for it.
const (
	ImagePath       = "/v1/image"
	WritingPath     = "/v1/writing"
	ArchivePath     = "/v1/archive"
	ContainerPath   = "/v1/container"
	NodeProgramPath = "/v1/node-program"
	ContentsPath    = "/v1/contents"
)

// ImageRequest asks for the image that is to go on a disk.
type ImageRequest struct {
	// Disk is a name of that disk which lasts from boot to boot. It may have none.
	Disk string `json:"disk,omitempty"`
	// Architecture is the machine's. An older agent does not tell it.
	Architecture arch.Arch `json:"architecture,omitempty"`
	// DiskSize is in bytes.
	DiskSize int64 `json:"diskSize,omitempty"`
	// SectorSize is the disk's, in bytes.
	SectorSize int64                `json:"sectorSize,omitempty"`
	SecureBoot bootentry.SecureBoot `json:"secureBoot,omitzero"`
	// UnderBIOS is false for an agent that does not tell.
	UnderBIOS bool `json:"underBIOS,omitempty"`
	// NICNeeds and DiskNeeds are the devices on the way to the boot NIC and to the disk, which the image must be able to drive.
	NICNeeds  []drivers.Need `json:"nicNeeds,omitempty"`
	DiskNeeds []drivers.Need `json:"diskNeeds,omitempty"`
	// Announces promises a call of Writing before the first write. Without it, the disk counts as written from now on.
	Announces bool `json:"announces,omitempty"`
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

// Writing says that the disk takes the image, and that its first byte is about to change.
type Writing struct {
	// Disk is as in ImageRequest.
	Disk string `json:"disk,omitempty"`
	// Member is 1 for the second disk of a mirror.
	Member uint `json:"member,omitempty"`
}

// Writing returns once the server has recorded the install.
func (c *Client) Writing(ctx context.Context, news Writing) error {
	return c.call(ctx, WritingPath, news, &struct{}{})
}

// Archive waits until the running action's ARCHIVE_URL is ready to be fetched.
func (c *Client) Archive(ctx context.Context) (out supply.File, err error) {
	err = c.call(ctx, ArchivePath, nil, &out)
	return out, err
}

// ContainerRequest says what the machine can run.
type ContainerRequest struct {
	// Architecture is as in GOARCH.
	Architecture string `json:"architecture"`
}

// Container waits until the running action's image is ready to be fetched, as one archive.
func (c *Client) Container(ctx context.Context, request ContainerRequest) (out supply.File, err error) {
	err = c.call(ctx, ContainerPath, request, &out)
	return out, err
}

// NodeProgram waits until ingot-node is ready to be fetched for this kind of machine.
func (c *Client) NodeProgram(ctx context.Context) (out supply.File, err error) {
	err = c.call(ctx, NodeProgramPath, ContainerRequest{Architecture: arch.Host.String()}, &out)
	return out, err
}

// ContentsRequest asks for a file that a writefile makes from its machine's Hardware.
type ContentsRequest struct {
	// UserData is the user-data.toml that STATIC_BOTTLEROCKET finds on the disk, if any.
	UserData []byte `json:"userData,omitempty"`
}

// Contents answers a ContentsRequest.
type Contents struct {
	File []byte `json:"file"`
	// UserData is that of the request, with the name servers in it.
	UserData []byte `json:"userData,omitempty"`
}

// Contents returns what the running writefile is to write.
func (c *Client) Contents(ctx context.Context, request ContentsRequest) (out Contents, err error) {
	err = c.call(ctx, ContentsPath, request, &out)
	return out, err
}
