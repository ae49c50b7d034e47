package stack

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/ingot/ingot/internal/boots"
	"github.com/ingot/ingot/workflows"
)

func (s *Stack) offerImage(ctx context.Context, source string) (url, indexDigest string, err error) {
	packed, err := s.Images.Prepare(ctx, source, func(int64, int64) {})
	if err != nil {
		return "", "", err
	}
	return fmt.Sprintf("http://%s/images/%s", netip.AddrPortFrom(s.options.Network.Address, boots.HTTPPort), packed.Name), packed.IndexDigest, nil
}

func (s *Stack) supplies() workflows.Supplies { return workflows.Supplies{} }

// supplyHandler serves machines what the admin machine has fetched for them.
func (s *Stack) supplyHandler() http.Handler { return s.Images }
