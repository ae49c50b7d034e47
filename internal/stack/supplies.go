package stack

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"sync"

	"github.com/ingot/ingot/internal/arch"
	"github.com/ingot/ingot/internal/boots"
	"github.com/ingot/ingot/internal/osimage"
	"github.com/ingot/ingot/internal/registry"
	"github.com/ingot/ingot/internal/supply/depot"
	"github.com/ingot/ingot/workflows"
)

// depotPath is where archives and action images are served, beside the disk images.
const depotPath = "/supplies/"

func (s *Stack) offerImage(ctx context.Context, source string) (url, indexDigest string, err error) {
	return s.offerWithAccess(ctx, source, registry.Access{})
}

func (s *Stack) offerWithAccess(ctx context.Context, source string, access registry.Access) (url, indexDigest string, err error) {
	packed, err := s.Images.PrepareWith(ctx, s.options.Host.Registries.Opener(access), source, nil)
	if err != nil {
		return "", "", err
	}
	url = s.imagesURL() + "/" + packed.Name
	// One look serves a whole rack, so it must outlast the machine that asks first.
	s.imageArchs.LoadOrStore(url, sync.OnceValue(func() arch.Arch { return osimage.ArchOf(context.WithoutCancel(ctx), s.Images, packed) }))
	return url, packed.IndexDigest, nil
}

func (s *Stack) imageArchitecture(url string) string {
	if look, offered := s.imageArchs.Load(url); offered {
		return look.(func() arch.Arch)().String()
	}
	return ""
}

func (s *Stack) imagesURL() string {
	return fmt.Sprintf("http://%s/images", netip.AddrPortFrom(s.options.Network.Address, boots.HTTPPort))
}

func (s *Stack) newDepot() *depot.Depot {
	return depot.New(s.options.Host.CacheDir, s.imagesURL()+depotPath, s.options.Host.Registries, s.Log.Named("supplies"))
}

func (s *Stack) supplies() workflows.Supplies {
	kept := s.newDepot()
	return workflows.Supplies{Archive: kept.Archive, Container: kept.Container, OCIDisk: s.offerWithAccess, ImageArchitecture: s.imageArchitecture}
}

// supplyHandler serves machines what the admin machine has fetched for them.
func (s *Stack) supplyHandler() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("/", s.Images)
	routes.Handle("GET "+depotPath, s.newDepot())
	return routes
}
