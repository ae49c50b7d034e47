package bmc

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	"github.com/ingot/ingot/internal/lab/virtual"
)

// traits are those with which Redfish alone must do.
var traits = []virtual.Trait{
	virtual.GPUBoard, virtual.OperatingSystemLink, virtual.BootInSettings, virtual.NeedsETag,
	virtual.ModeCostsABoot, virtual.ForgetsMode, virtual.NeedsMode,
	virtual.NotYet409, virtual.NotYet400, virtual.SlowPower, virtual.SessionsTaken, virtual.RSAKeyExchange,
}

// wantNetboot starts with the machine on, and gives the BMC so long that only its answers count.
func wantNetboot(t *testing.T, m *mock) {
	t.Helper()
	must(t, m.PowerOn())
	b := bmcAt(t, "https", m.port, password)
	b.patience.busy, b.patience.power = time.Minute, time.Minute
	must(t, doAll(t.Context(), b, netboot))
	if got, want := m.history("o"), "on, off, on Pxe"; got != want {
		t.Errorf("the machine went %s, want %s", got, want)
	}
	if _, again := m.TakeOverride(); again {
		t.Error("the override holds for another boot")
	}
}

func TestABMCWithEachTraitNetboots(t *testing.T) {
	sets := [][]virtual.Trait{
		// These are an iDRAC 10, and the AMI of a GPU server.
		{virtual.BootInSettings, virtual.ModeCostsABoot, virtual.OperatingSystemLink, virtual.NotYet409, virtual.SessionsTaken},
		{virtual.BootInSettings, virtual.NeedsMode, virtual.NeedsETag, virtual.GPUBoard, virtual.SlowPower},
	}
	for _, trait := range traits {
		sets = append(sets, []virtual.Trait{trait})
	}
	for _, set := range sets {
		t.Run(fmt.Sprint(set), func(t *testing.T) { wantNetboot(t, newMockWith(t, set)) })
	}
}

func TestTheManualListsTheTestedTraits(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/bmc.md")
	must(t, err)
	_, table, _ := strings.Cut(string(manual), "\n## Tested traits\n")
	var listed []virtual.Trait
	for _, cell := range regexp.MustCompile("(?m)\\| `([a-z0-9-]+)` \\|$").FindAllStringSubmatch(table, -1) {
		listed = append(listed, virtual.Trait(cell[1]))
	}
	if want := slices.Concat(traits, mediaTraits, []virtual.Trait{virtual.NoLicence}); !slices.Equal(listed, want) {
		t.Errorf("got %s, want %s", listed, want)
	}
}

// firstTimes is a quirk that passes after it has answered n times.
func firstTimes(n int32, q quirk) quirk {
	var answered atomic.Int32
	return func(w http.ResponseWriter, r *http.Request, body string) bool {
		return answered.Load() < n && q(w, r, body) && answered.Add(1) > 0
	}
}

func TestEachWayToSayNotYetIsWaitedOut(t *testing.T) {
	details := func(id, text string) string {
		return fmt.Sprintf(`{"error":{"@Message.ExtendedInfo":[{"MessageId":%q,"Message":%q}]}}`, id, text)
	}
	for name, q := range map[string]quirk{
		"a bare 400 to power on": answers(`"ResetType":"On"`, 400, ""),
		"an iLO in its POST":     answers("PATCH", 400, details("iLO.2.18.UnableToModifyDuringSystemPOST", "")),
		"in words alone":         answers("PATCH", 400, details("Base.1.0.GeneralError", "A power operation is in progress.")),
		"RAC0218 under 400":      answers("UserName", 400, details("IDRAC.1.6.RAC0218", "")),
		"no session, in words":   answers("UserName", 400, details("", "The maximum number of user sessions is reached.")),
		"no session under 403":   answers("UserName", 403, details("Base.1.0.SessionLimitExceeded", "")),
		"a BMC that is starting": answers("GET /redfish/v1/ ", 503, "<html>"),
	} {
		t.Run(name, func(t *testing.T) { wantNetboot(t, newMock(t, firstTimes(3, q))) })
	}
}

func TestARequestThatWasPutOffButDoneIsNotRepeated(t *testing.T) {
	var m *mock
	m = newMock(t, func(w http.ResponseWriter, r *http.Request, body string) bool {
		return answers(`"ResetType":"On"`, 409, "")(w, r, body) && m.PowerOn() == nil
	})
	wantNetboot(t, m)
}

func TestAnETagThatIsNeverAcceptedIsLeftOut(t *testing.T) {
	for _, accepted := range []string{"*", ""} {
		wantNetboot(t, newMock(t, func(w http.ResponseWriter, r *http.Request, body string) bool {
			return r.Header.Get("If-Match") != accepted && answers("PATCH", 412, "")(w, r, body)
		}))
	}
}

func TestOnlyTheNamedSystemIsSwitched(t *testing.T) {
	m := newMock(t,
		answers("GET /redfish/v1/Systems ", 200, `{"Members":[{"@odata.id":"/redfish/v1/Systems/2"}],"Members@odata.nextLink":"/more"}`),
		answers("GET /more ", 200, `{"Members":[{"@odata.id":"/redfish/v1/Systems/1"}]}`),
		answers("GET /redfish/v1/Systems/2 ", 200, `{"Name":"1","Actions":{"#ComputerSystem.Reset":{"target":"/other"}}}`))
	switchOn := func(system string) error {
		listed := row(t, "a", "https", m.port, password)
		listed.BMC.System = system
		_, err := ofRow(t, listed).SetPower(t.Context(), bmcv1.PowerOn)
		return err
	}
	wantFailure(t, switchOn(""), Unsupported, "has the systems [2, 1]")
	wantFailure(t, switchOn("3"), Unsupported, "has the systems [2, 1]")
	if m.IsOn() {
		t.Fatal("a System was guessed")
	}
	// The second is the System's Name, as a Machine may give it.
	for _, name := range []string{"1", "System"} {
		m.PowerOff()
		if err := switchOn(name); err != nil || !m.IsOn() {
			t.Errorf("%s: got %v, want the machine on", name, err)
		}
	}
}

func TestANamedSystemIsNotLeftToIPMI(t *testing.T) {
	for _, port := range []int{0, 8443} {
		listed := row(t, "a", "", port, password)
		listed.BMC.System = "1"
		if got := ofRow(t, listed).protocols(); !slices.Equal(got, []protocol{byRedfish}) {
			t.Errorf("port %d has the protocols %v, want Redfish alone", port, got)
		}
	}
}
