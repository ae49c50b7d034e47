package boots

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/dhcp"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/installer/bootargs"
)

const uefiX64 = 7

func newSignedSite(t *testing.T, changes ...func(*tinkv1.Interface)) *site {
	s := newSite(t, Reservation, changes...)
	s.BootDir = folder(t, "stock ", "undionly.kpxe", "snponly.efi", "shimx64.efi", "grubnetx64.efi", "vmlinuz-x86_64", "initramfs-x86_64")
	return s
}

func ask(services *Services, method, path, from string) (status int, body string) {
	request, answer := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.RemoteAddr = from + ":1024"
	services.handler.ServeHTTP(answer, request)
	return answer.Code, answer.Body.String()
}

func TestUsersOwnLoadersAndScriptsGetNoShim(t *testing.T) {
	loaderOf := func(s *site) string {
		answer, _ := s.unbound().answer(dhcp.Client{MAC: listedMAC, Kind: dhcp.PXE, Arch: uefiX64})
		return path.Base(answer.BootFile)
	}
	ownFolder := newSignedSite(t)
	ownFolder.IPXEDir = folder(t, "own ", "snponly.efi")
	besideAnother := newSignedSite(t)
	besideAnother.Network.Mode, besideAnother.Network.OthersNameAFile = Proxy, true
	got := []string{
		loaderOf(newSignedSite(t)), loaderOf(ownFolder), loaderOf(besideAnother),
		loaderOf(newSignedSite(t, func(nic *tinkv1.Interface) { nic.Netboot.OSIE = &tinkv1.OSIE{BaseURL: "https://192.0.2.5"} })),
		loaderOf(newSignedSite(t, func(nic *tinkv1.Interface) { nic.Netboot.IPXE = &tinkv1.IPXE{Contents: "shell"} })),
		loaderOf(newSignedSite(t, func(nic *tinkv1.Interface) { nic.Netboot.IPXE = &tinkv1.IPXE{Binary: "snponly.efi"} })),
	}
	if want := []string{"shimx64.efi", "snponly.efi", "snponly.efi", "snponly.efi", "snponly.efi", "snponly.efi"}; !slices.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheBootPolicyHoldsForGRUBAndForAnISO(t *testing.T) {
	s := newSignedSite(t, func(nic *tinkv1.Interface) { nic.Netboot.OSIE = &tinkv1.OSIE{KernelParams: []string{"a=$b;c'd"}} })
	services, home := s.unbound(), "/hookos/"+listedMAC.String()+"/"
	if _, script := ask(services, http.MethodGet, home+"boot.cfg", "192.0.2.7"); !strings.Contains(script, ` 'a=$b;c'\''d'`) {
		t.Errorf("the argument is not quoted in:\n%s", script)
	}
	for from, want := range map[string]int{"192.0.2.7": http.StatusOK, "192.0.2.99": http.StatusForbidden} {
		if status, body := ask(services, http.MethodPost, home+"introduction", from); status != want || strings.Contains(body, "stock nonce") != (want == http.StatusOK) {
			t.Errorf("%s got %d and %q, want %d", from, status, body, want)
		}
	}
	s.put(node(), false)
	for _, request := range [][2]string{
		{http.MethodGet, home + "boot.cfg"}, {http.MethodPost, home + "introduction"}, {http.MethodPost, home + "facts"},
		{http.MethodGet, "/iso/" + listedMAC.String() + "/hook.iso"}, {http.MethodGet, "/ipxe/binary/" + listedMAC.String() + "/shimx64.efi"},
	} {
		if status, _ := ask(services, request[0], request[1], "192.0.2.7"); status != http.StatusNotFound {
			t.Errorf("%s got %d for a machine that may not netboot", request, status)
		}
	}
}

// onceEach welcomes a machine until it has booted.
type onceEach struct{}

func (onceEach) Welcome(mac net.HardwareAddr, hasBooted bool) (nic.NIC, bool) {
	return nic.NIC{MAC: mac, Address: netip.MustParsePrefix("192.0.2.200/24")}, !hasBooted
}

func TestAnUnlistedMachineIsAnsweredOnlyWhileItIsWelcomeAndOnlyToNetboot(t *testing.T) {
	s, stranger := newSignedSite(t), net.HardwareAddr{2, 9, 9, 9, 9, 9}
	isAnswered := func(services *Services, kind dhcp.Kind) bool {
		_, isKnown := services.answer(dhcp.Client{MAC: stranger, Kind: kind})
		return isKnown
	}
	got := []bool{isAnswered(s.unbound(), dhcp.PXE)}
	s.Host = onceEach{}
	services := s.unbound()
	got = append(got, isAnswered(services, dhcp.PXE), isAnswered(services, dhcp.OS))
	ask(services, http.MethodGet, "/hookos/"+stranger.String()+"/nonce", "192.0.2.200")
	if got, want := append(got, isAnswered(services, dhcp.PXE)), []bool{false, true, false, false}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// enrolsAll would have every machine that it hears of erased.
type enrolsAll struct{}

func (enrolsAll) Keep(context.Context, Report) (bootargs.Verdict, error) { return bootargs.Enrol, nil }

func TestAListedMachineIsNoStrangerOnAnotherPort(t *testing.T) {
	s, port := newSignedSite(t), net.HardwareAddr{2, 9, 9, 9, 9, 9}
	s.Host, s.Facts = onceEach{}, enrolsAll{}
	services := s.unbound()
	services.answer(dhcp.Client{MAC: port, Kind: dhcp.PXE})
	for other, want := range map[string]bootargs.Verdict{listedMAC.String(): bootargs.Leave, "02:08:08:08:08:08": bootargs.Enrol} {
		found := strings.NewReader(`{"networkInterfaces": [{"mac": "` + other + `"}]}`)
		request, answer := httptest.NewRequest(http.MethodPost, "/hookos/"+port.String()+"/facts", found), httptest.NewRecorder()
		request.RemoteAddr = "192.0.2.200:1024"
		if services.handler.ServeHTTP(answer, request); !strings.Contains(answer.Body.String(), string(want)) {
			t.Errorf("with the port %s: got %q, want %s", other, answer.Body, want)
		}
	}
}

func TestShimAndIPXETakeTurnsUntilOneFetchesItsScript(t *testing.T) {
	for vlan, want := range map[string]string{
		"":    "shimx64.efi snponly.efi shimx64.efi shimx64.efi",
		"120": "snponly.efi shimx64.efi snponly.efi snponly.efi",
	} {
		services := newSignedSite(t, func(nic *tinkv1.Interface) { nic.DHCP.VLANID = vlan }).unbound()
		var got []string
		for boot := range 4 {
			// Firmware asks more than once in each boot.
			services.answer(dhcp.Client{MAC: listedMAC, Kind: dhcp.PXE, Arch: uefiX64})
			answer, _ := services.answer(dhcp.Client{MAC: listedMAC, Kind: dhcp.PXE, Arch: uefiX64})
			services.files.Sent(answer.BootFile, netip.MustParseAddr("192.0.2.7"))
			if got = append(got, path.Base(answer.BootFile)); boot == 2 {
				ask(services, http.MethodGet, "/hookos/"+listedMAC.String()+"/boot.cfg", "192.0.2.7")
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("on VLAN %q: got %s, want %s", vlan, got, want)
		}
	}
}
