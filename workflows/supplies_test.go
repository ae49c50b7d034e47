package workflows

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/image/supply"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

func TestAnAgentGetsWhatItsRunningActionNeedsAndNoMore(t *testing.T) {
	const drive = "/dev/disk/by-id/ata-S1"
	s := startSiteWith(t, Supplies{
		Archive: func(_ context.Context, source string) (supply.File, error) {
			return supply.File{URL: source, Checksums: []string{"sha256:aa", "sha512:bb"}}, nil
		},
		Container: func(_ context.Context, reference, architecture string) (supply.File, error) {
			return supply.File{URL: reference + " " + architecture}, nil
		},
		OCIDisk: func(_ context.Context, source string, access registry.Access) (string, string, error) {
			return fmt.Sprintf("%s %s:%s %t %s", source, access.Username, access.Password, access.SkipVerify, access.Arch), "", nil
		},
	})
	m := s.newMachine(t)
	m.order(m.name, oneTask(
		"archive2disk, environment: {ARCHIVE_URL: a, DEST_DISK: /dev/sdaa2, TARFILE_CHECKSUM: 'sha256:cc'}",
		"oci2disk, environment: {IMG_URL: r.example/os, DEST_DISK: /dev/sda, REGISTRY_USERNAME: u, REGISTRY_PASSWORD: marker, SKIP_VERIFY: true}",
		"archive2disk, environment: {ARCHIVE_URL: 'http://u:marker@h.example/a', DEST_DISK: /dev/sda2, TARFILE_CHECKSUM: 'sha512:BB'}",
		"writefile, environment: {HEGEL_URLS: unused}",
		"cexec, environment: {BLOCK_DEVICE: /dev/sda12}",
		"waitdaemon, environment: {IMAGE: r.example/tool}",
	))
	agent := m.boot()
	var running *protocol.Action
	next := func() map[string]string {
		if running != nil {
			m.ok(agent.Result(m.ctx, protocol.Result{ActionID: running.ID}))
		}
		step, err := agent.Next(m.ctx)
		m.ok(err)
		if running = step.Action; strings.Contains(fmt.Sprint(running), "marker") {
			t.Errorf("a credential has reached the machine: %+v", running)
		}
		return running.Environment
	}
	want := func(got, want string, err error) {
		t.Helper()
		if err != nil || got != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}

	want(next()[destDisk], "/dev/sdaa2", nil)
	m.refused("a wrong checksum", errOf(agent.Archive(m.ctx)), "the archive has sha256:aa")

	next()
	m.refused("an archive", errOf(agent.Archive(m.ctx)), "no archive2disk action")
	m.refused("a container", errOf(agent.Container(m.ctx, protocol.ContainerRequest{})), "no container action")
	m.refused("user data", errOf(agent.Contents(m.ctx, protocol.ContentsRequest{})), "no writefile action")
	image, err := agent.Image(m.ctx, protocol.ImageRequest{Disk: drive, Architecture: "arm64"})
	want(image.URL, "oci://r.example/os u:marker true arm64", err)

	want(next()[destDisk], drive+"-part2", nil)
	file, err := agent.Archive(m.ctx)
	want(file.URL, "http://u:marker@h.example/a", err)

	next()
	contents, err := agent.Contents(m.ctx, protocol.ContentsRequest{})
	want(string(contents.File), "keys of "+m.name, err)

	want(next()[blockDevice], drive+"-part12", nil)

	next()
	file, err = agent.Container(m.ctx, protocol.ContainerRequest{Architecture: "arm64"})
	want(file.URL, "r.example/tool arm64", err)
}

func TestAnUnlistedWorkerGetsNothingOfTheWorkflowsHardware(t *testing.T) {
	m := startSite(t).newMachine(t)
	ownTask := "- {name: own, worker: '" + m.mac.String() + "', actions: [{name: a, image: reboot}]}"
	m.mac[0] = 6
	m.order(m.name, oneTask("writefile, environment: {HEGEL_URLS: unused}")+ownTask)
	agent := m.boot()
	m.begin(agent, "1.1")
	m.refused("user data", errOf(agent.Contents(m.ctx, protocol.ContentsRequest{})), m.mac.String())
}

func TestAnImageForAnotherArchitectureIsRefused(t *testing.T) {
	s := startSiteWith(t, Supplies{
		ImageArchitecture: func(url string) string { return strings.TrimPrefix(filepath.Ext(url), ".") },
		OCIDisk: func(_ context.Context, _ string, access registry.Access) (string, string, error) {
			return "entry." + access.Arch.String(), "", nil
		},
	})
	for _, test := range []struct {
		image   string
		machine arch.Arch
		refusal string
	}{
		{"os.amd64", arch.ARM64, "the image is for x86-64, and this machine is arm64"},
		{"os.arm64", arch.AMD64, "the image is for arm64, and this machine is x86-64"},
		{"os.arm64", arch.ARM64, ""},
		{"untold", arch.ARM64, ""},
		{"os.arm64", "", ""},
		{"oci://r.example/index.amd64", arch.ARM64, ""},
	} {
		m := s.newMachine(t)
		m.order(m.name, oneTask("image2disk, environment: {DEST_DISK: /dev/sda, IMG_URL: '"+test.image+"'}"))
		agent := m.boot()
		m.begin(agent, "1.1")
		_, err := agent.Image(m.ctx, protocol.ImageRequest{Architecture: test.machine})
		if test.refusal != "" {
			m.refused(test.image, err, test.refusal)
		} else if err != nil {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

func TestACallIsAnsweredThoughTheServerEnds(t *testing.T) {
	serving, end := context.WithCancel(t.Context())
	defer end()
	s := startSiteWith(t, Supplies{
		Container: func(_ context.Context, reference, _ string) (supply.File, error) {
			end()
			time.Sleep(100 * time.Millisecond)
			return supply.File{URL: reference}, nil
		},
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	background(t, func(context.Context) error { return s.engine.Serve(serving, listener) })
	s.address = netip.MustParseAddrPort(listener.Addr().String())
	m := s.newMachine(t)
	m.order(m.name, oneTask("r.example/tool"))
	agent := m.boot()
	m.begin(agent, "1.1")
	file, err := agent.Container(m.ctx, protocol.ContainerRequest{Architecture: "amd64"})
	if err != nil || file.URL != "r.example/tool" {
		t.Errorf("got %+v, %v", file, err)
	}
}
