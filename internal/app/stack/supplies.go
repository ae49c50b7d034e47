package stack

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/image/supply"
	"github.com/ingot/ingot/internal/image/supply/depot"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/workflows"
)

// depotPath is where archives and action images are served, beside the disk images.
const depotPath = "/supplies/"

var remoteSource = regexp.MustCompile(`(?i)^(https?|oci)://`)

// checkSource keeps a replica's own files, its credential among them, from whoever may
// write a Template in its cluster. A state folder has no other user than this host's.
func (o Options) checkSource(source string) error {
	holds := func(folder string) bool {
		within, err := filepath.Rel(folder, source)
		return err == nil && filepath.IsLocal(within)
	}
	if o.Cluster == nil || remoteSource.MatchString(source) || slices.ContainsFunc(slices.Concat(o.AllowedFolders, o.Host.builtFolders()), holds) {
		return nil
	}
	return fmt.Errorf("%s is not served: with its state in a cluster, Ingot reads only its --allow-files folders. "+
		"Give an http://, https:// or oci:// URL, or the whole path of a file in such a folder", redact.URL(source))
}

func (s *Stack) offerImage(ctx context.Context, source string) (url, indexDigest string, err error) {
	return s.offerWithAccess(ctx, source, registry.Access{})
}

func (s *Stack) offerWithAccess(ctx context.Context, source string, access registry.Access) (url, indexDigest string, err error) {
	if err := s.options.checkSource(source); err != nil {
		return "", "", err
	}
	packed, err := s.Images.Prepare(ctx, s.options.Host.Registries.Opener(access), source, nil)
	if err != nil {
		return "", "", err
	}
	url = s.imagesURL() + "/" + packed.Name
	// One look serves a whole rack, so it must outlast the machine that asks first.
	archOf := sync.OnceValue(func() arch.Arch { return osimage.ArchOf(context.WithoutCancel(ctx), s.Images, packed) })
	s.imageArchs.LoadOrStore(url, offeredImage{packed, archOf})
	return url, packed.IndexDigest, nil
}

// offeredImage is a disk image whose URL a machine has been given.
type offeredImage struct {
	packed image.Packed
	arch   func() arch.Arch
}

func (s *Stack) imageArchitecture(url string) string {
	if offered, found := s.imageArchs.Load(url); found {
		return offered.(offeredImage).arch().String()
	}
	return ""
}

func (s *Stack) packedImage(url string) (image.Packed, bool) {
	if offered, found := s.imageArchs.Load(url); found {
		return offered.(offeredImage).packed, true
	}
	return image.Packed{}, false
}

func (s *Stack) imagesURL() string {
	return fmt.Sprintf("http://%s/images", netip.AddrPortFrom(s.options.Network.Address, boots.HTTPPort))
}

func (s *Stack) newDepot() *depot.Depot {
	return depot.New(s.options.Host.CacheDir, s.imagesURL()+depotPath, s.options.Host.Registries, s.Log.Named("supplies"))
}

func (s *Stack) supplies() workflows.Supplies {
	kept := s.newDepot()
	archive := func(ctx context.Context, source string) (supply.File, error) {
		if err := s.options.checkSource(source); err != nil {
			return supply.File{}, err
		}
		return kept.Archive(ctx, source)
	}
	layerArchitecture := func(file supply.File) string {
		manifest, _ := layer.ReadArchive(kept.Path(file)) // An archive without a manifest does not tell.
		return manifest.Arch().String()
	}
	nodeProgram := func(ctx context.Context, architecture string) (supply.File, error) {
		a, err := arch.Parse(architecture)
		if err != nil {
			return supply.File{}, err
		}
		path, err := s.options.Host.nodeProgram(a)
		if err != nil {
			return supply.File{}, err
		}
		return kept.Archive(ctx, path)
	}
	return workflows.Supplies{
		Archive: archive, NodeProgram: nodeProgram, Container: kept.Container, OCIDisk: s.offerWithAccess,
		ImageArchitecture: s.imageArchitecture, PackedImage: s.packedImage, LayerArchitecture: layerArchitecture,
	}
}

// supplyHandler serves machines what the admin machine has fetched for them.
func (s *Stack) supplyHandler() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("/", s.Images)
	routes.Handle("GET "+depotPath, s.newDepot())
	return routes
}
