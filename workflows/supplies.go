package workflows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/image/supply"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// ImageSource readies an image for machines to fetch. It returns the image's
// URL, and the digest of the index that vouches for its content.
type ImageSource func(ctx context.Context, source string) (url, indexDigest string, err error)

// Supplies fetches on the admin machine what actions need besides a disk image.
type Supplies struct {
	// Archive takes a URL, or a path on the admin machine.
	Archive func(ctx context.Context, source string) (supply.File, error)
	// Container flattens an action's image for an architecture, which is as in GOARCH.
	Container func(ctx context.Context, reference, architecture string) (supply.File, error)
	// NodeProgram is ingot-node for an architecture, which is as in GOARCH.
	NodeProgram func(ctx context.Context, architecture string) (supply.File, error)
	// OCIDisk is an ImageSource for an oci:// source, with the action's own login.
	OCIDisk func(ctx context.Context, source string, access registry.Access) (url, indexDigest string, err error)
	// ImageArchitecture takes the URL of a readied disk image. Its answer is as in
	// GOARCH, or empty if the image does not tell.
	ImageArchitecture func(url string) string
	// PackedImage returns the readied disk image at a URL.
	PackedImage func(url string) (packed image.Packed, found bool)
	// LayerArchitecture is ImageArchitecture for an archive, which tells only if it is a Kubernetes layer.
	LayerArchitecture func(supply.File) string
}

// supplier fetches what a running action asks for, and checks it before the machine's first write.
type supplier struct {
	Supplies
	images ImageSource
}

func (sup supplier) image(ctx context.Context, s session, action protocol.Action, in protocol.ImageRequest) (protocol.Image, error) {
	if action.Environment["IMG_URL"] == "" {
		return protocol.Image{}, refusef("the action sets no IMG_URL")
	}
	url, indexDigest, err := sup.offerImage(ctx, action, in.Architecture)
	if err != nil {
		return protocol.Image{}, fetchFailure(err)
	}
	if err := sup.checkArchitecture(url, in.Architecture); err != nil {
		return protocol.Image{}, err
	}
	return protocol.Image{URL: url, IndexDigest: indexDigest}, sup.lookAhead(ctx, s, url, in, disk.IsMirror(action.Environment[destDisk]))
}

// checkArchitecture goes by the agent's word, since a Hardware's may be wrong or missing.
func (sup supplier) checkArchitecture(url string, machine arch.Arch) error {
	if sup.ImageArchitecture == nil || machine.Name() == "" {
		return nil
	}
	if found := arch.Arch(sup.ImageArchitecture(url)); found != "" && found != machine {
		return refusef("the image is for %s, and this machine is %s, so its disk is left as it is: "+
			"give it an image for %[2]s, and list it with the arch %[3]s", found.Name(), machine.Name(), machine.Kernel())
	}
	return nil
}

func (sup supplier) offerImage(ctx context.Context, action protocol.Action, machine arch.Arch) (url, indexDigest string, err error) {
	const scheme = "oci://"
	env, readsRegistries := action.Environment, sup.OCIDisk != nil
	switch plain := action.Builtin() == protocol.ActionImage; {
	case plain && readsRegistries && strings.HasPrefix(env["IMG_URL"], scheme):
		return sup.OCIDisk(ctx, env["IMG_URL"], registry.Access{Arch: machine})
	case plain:
		return sup.images(ctx, env["IMG_URL"])
	case !readsRegistries:
		return "", "", errors.New("this server reads no registries")
	}
	skipVerify, err := strconv.ParseBool(cmp.Or(env["SKIP_VERIFY"], "false"))
	if err != nil {
		return "", "", fmt.Errorf("SKIP_VERIFY is %q: write true or false", env["SKIP_VERIFY"])
	}
	access := registry.Access{Username: env["REGISTRY_USERNAME"], Password: env["REGISTRY_PASSWORD"], SkipVerify: skipVerify, Arch: machine}
	return sup.OCIDisk(ctx, scheme+strings.TrimPrefix(env["IMG_URL"], scheme), access)
}

func (sup supplier) container(ctx context.Context, s session, in protocol.ContainerRequest) (supply.File, error) {
	action, err := s.running("")
	if err != nil {
		return supply.File{}, refusef("no container action of this machine is running")
	}
	if sup.Container == nil {
		return supply.File{}, refusef("%s is not built in, and this server reads no registries", action.WorkingImage())
	}
	file, err := sup.Container(ctx, action.WorkingImage(), in.Architecture)
	if err != nil {
		return supply.File{}, fetchFailure(err)
	}
	return file, nil
}

// orderNodeProgram has the install of a machine whose user data starts ingot-node bring that along. A mirror needs it too.
func orderNodeProgram(order *protocol.Action, hardware *tinkv1.Hardware) {
	isMirrored := slices.ContainsFunc(hardware.Spec.Disks, func(d tinkv1.Disk) bool { return disk.IsMirror(d.Device) })
	order.GivesNodeProgram = order.Finishes && (isMirrored || strings.Contains(ptr.Deref(hardware.Spec.UserData, ""), nodeprogram.Path))
	order.VolumeDisk = hardware.Spec.VolumeDisk
	if order.GivesNodeProgram && len(hardware.Spec.Disks) > 0 {
		order.ListedDisk = hardware.Spec.Disks[0].Device
	}
}

func (sup supplier) nodeProgram(ctx context.Context, _ session, in protocol.ContainerRequest) (supply.File, error) {
	if sup.NodeProgram == nil {
		return supply.File{}, refusef("this server has no %s", nodeprogram.Name)
	}
	file, err := sup.NodeProgram(ctx, in.Architecture)
	if err != nil {
		return supply.File{}, fetchFailure(err)
	}
	return file, nil
}

// withholdCredentials keeps from a machine what only the admin machine needs. A
// program of the user's own gets every variable, since it may need any.
func withholdCredentials(action *protocol.Action) {
	if action.RunsProgram() {
		return
	}
	for name, value := range action.Environment {
		switch strings.ToUpper(name) {
		case "REGISTRY_USERNAME", "REGISTRY_PASSWORD", "HTTP_PROXY", "HTTPS_PROXY":
			delete(action.Environment, name)
		case "IMG_URL", "ARCHIVE_URL":
			action.Environment[name] = redact.URL(value)
		}
	}
}

func (sup supplier) archive(ctx context.Context, s session, _ nothing) (supply.File, error) {
	action, err := s.running(protocol.ArchiveActions()...)
	if err != nil {
		return supply.File{}, err
	}
	return sup.fetchArchive(ctx, action)
}

func (sup supplier) fetchArchive(ctx context.Context, action protocol.Action) (supply.File, error) {
	source, checksum := action.Environment["ARCHIVE_URL"], strings.ToLower(action.Environment["TARFILE_CHECKSUM"])
	if source == "" {
		return supply.File{}, refusef("the action %q sets no ARCHIVE_URL", action.Name)
	}
	if sup.Archive == nil {
		return supply.File{}, refusef("this server fetches no archives")
	}
	file, err := sup.Archive(ctx, source)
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
