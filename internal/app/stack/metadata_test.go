package stack

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"

	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/netboot/boots"
)

func TestTakenMetadataPortIsAWarning(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	address := netip.MustParseAddrPort(taken.Addr().String())
	var said strings.Builder
	progress := ui.NewProgress(&said, time.Now())
	s := &Stack{Log: zap.NewNop(), options: Options{Network: boots.Network{Address: address.Addr()}, Progress: progress}}
	err = s.serveMetadata(t.Context(), &informertest.FakeInformers{}, []uint16{address.Port()})
	progress.Close()
	if err != nil || !strings.Contains(said.String(), fmt.Sprint("TCP ", address.Port())) || !strings.Contains(said.String(), fmt.Sprint(os.Getpid())) {
		t.Errorf("got %v and %q, want a warning with the port and this process", err, said.String())
	}
}
