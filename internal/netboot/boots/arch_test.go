package boots

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
)

func listedAs(name string) func(*port) { return func(n *port) { n.DHCP.Arch = name } }

func armFolder(t *testing.T) string {
	return folder(t, "stock ", "vmlinuz-aarch64", "initramfs-aarch64")
}

// get asks as the listed machine, with no network.
func get(services *Services, url string) string {
	request, response := httptest.NewRequest(http.MethodGet, url, nil), httptest.NewRecorder()
	request.RemoteAddr = "192.0.2.7:1024"
	services.handler.ServeHTTP(response, request)
	return response.Body.String()
}

func (s *site) count(text string) (lines int) {
	for _, line := range s.news() {
		if strings.Contains(line, text) {
			lines++
		}
	}
	return lines
}

func TestTheFirmwareChoosesLoaderAndKernel(t *testing.T) {
	for mode, address := range map[Mode]string{Reservation: "192.0.2.7/24", Proxy: "192.0.2.99/24"} {
		t.Run(string(mode), func(t *testing.T) {
			s, arm := newSite(t, mode), armFolder(t)
			s.BuildHookOS = func(context.Context, arch.Arch) (string, error) { return arm, nil }
			wire := s.connect(address).serve().machine.BroadcastDHCP("eth0")
			for _, test := range []struct {
				listed                  string
				firmware                firmware
				loader, kernel, console string
				warns                   bool
			}{
				{"", firmware{class: "PXEClient", arch: 11}, "ipxe-arm64.efi", "vmlinuz-aarch64", "ttyAMA0", false},
				{"", uefi, "snponly.efi", "vmlinuz-x86_64", "ttyS0", false},
				{"aarch64", firmware{class: "HTTPClient", arch: 19}, "ipxe-arm64.efi", "vmlinuz-aarch64", "ttyAMA0", false},
				{"aarch64", firmware{class: "PXEClient"}, "undionly.kpxe", "vmlinuz-x86_64", "ttyS0", true},
				{"x86_64", firmware{class: "HTTPClient", arch: 19}, "ipxe-arm64.efi", "vmlinuz-aarch64", "ttyAMA0", true},
			} {
				s.put(node(listedAs(test.listed)), true)
				warnings := s.count("Ingot goes by the firmware")
				loader := fetch(s.machine, bootURL(wire.Ask(test.firmware.discovers())))
				checkHolds(t, loader, test.loader)
				checkHolds(t, fetch(s.machine, scriptURL), hookOSURL+test.kernel, "console="+test.console)
				checkHolds(t, fetch(s.machine, hookOSURL+test.kernel), "stock "+test.kernel)
				if warned := s.count("Ingot goes by the firmware") > warnings; warned != test.warns {
					t.Errorf("%+v: warned is %t", test, warned)
				}
			}
		})
	}
}

// With DHCP off, or after a restart, only iPXE itself can tell.
func TestIPXEAsksAgainForItsOwnArchitecture(t *testing.T) {
	s, arm := newSite(t, Off), armFolder(t)
	var built []arch.Arch
	s.BuildHookOS = func(_ context.Context, a arch.Arch) (string, error) { built = append(built, a); return arm, nil }
	services := s.unbound()
	again := func(buildArch string) string {
		return "iseq ${buildarch} " + buildArch + " && chain --replace --autofree " + scriptURL + "?arch=" + buildArch + " ||\n"
	}
	checkHolds(t, get(services, scriptURL), "#!ipxe\n"+again("arm64"), "vmlinuz-x86_64")
	checkHolds(t, get(services, scriptURL+"?arch=riscv64"), "vmlinuz-x86_64")
	if get(services, hookOSURL+"vmlinuz-aarch64"); len(built) > 0 {
		t.Errorf("an x86 machine had %s built", built)
	}
	script := get(services, scriptURL+"?arch=arm64")
	if checkHolds(t, script, again("i386"), again("x86_64"), "vmlinuz-aarch64"); strings.Contains(script, again("arm64")) {
		t.Errorf("an arm64 machine is sent round again by:\n%s", script)
	}
	checkHolds(t, get(services, scriptURL+"?arch=i386"), "vmlinuz-x86_64")
	if !slices.Equal(built, []arch.Arch{arch.ARM64}) {
		t.Errorf("built %s, want arm64 once", built)
	}
}

func TestAMachineWaitsForItsHookOSAndHearsOfAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, arm, outcomes := newSite(t, Off), armFolder(t), make(chan error)
		s.BuildHookOS = func(context.Context, arch.Arch) (string, error) { return arm, <-outcomes }
		services, url := s.unbound(), scriptURL+"?arch=arm64"
		checkHolds(t, get(services, url), "prompt", "chain --replace --autofree "+scriptURL+"?arch=${buildarch}")
		if s.count("script progress: is arm64, and waits") != 1 || s.count("script reached") != 0 {
			t.Errorf("want the wait explained, and not counted as a boot, in %q", s.news())
		}

		outcomes <- errors.New("the proxy at its-secret-name refuses")
		script := get(services, url)
		if checkHolds(t, script, "Cannot netboot"); strings.Contains(script, "secret") || s.count("its-secret-name") != 1 {
			t.Errorf("want the reason in %q, and not in:\n%s", s.news(), script)
		}

		time.Sleep(rebuildPause)
		go func() { outcomes <- nil }()
		checkHolds(t, get(services, url), hookOSURL+"vmlinuz-aarch64")
	})
}

func TestListedHardwareHasItsHookOSBuiltBeforeItBoots(t *testing.T) {
	s, started := newSite(t, Off, listedAs("x86_64")), make(chan arch.Arch, 2)
	s.BuildHookOS = func(ctx context.Context, a arch.Arch) (string, error) {
		started <- a
		<-ctx.Done()
		return "", ctx.Err()
	}
	s.connect("").serve().put(node(listedAs("aarch64")), true)
	if a := <-started; a != arch.ARM64 {
		t.Errorf("HookOS was built for %s", a)
	}
}
