package bmc

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/lab/virtual"
)

var netboot = []bmcv1.Action{
	{PowerAction: new(bmcv1.PowerHardOff)},
	{OneTimeBootDeviceAction: &bmcv1.OneTimeBootDeviceAction{Devices: []bmcv1.BootDevice{bmcv1.PXE}, EFIBoot: true}},
	{PowerAction: new(bmcv1.PowerOn)},
}

func doAll(ctx context.Context, b BMC, actions []bmcv1.Action) error {
	for _, action := range actions {
		if _, err := b.do(ctx, action, nil); err != nil {
			return err
		}
	}
	return nil
}

func wantFailure(t *testing.T, err error, reason Reason, text string) {
	t.Helper()
	if reasonOf(err) != reason || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %s with %q", err, reason, text)
	}
	if message := err.Error(); strings.Contains(message, "Tr0u") || strings.Contains(message, wrongPassword) || strings.Contains(message, "\n") {
		t.Errorf("the message holds a password, or several lines: %s", message)
	}
	t.Log(err)
}

func TestPowerActions(t *testing.T) {
	m := newMock(t)
	b := bmcAt(t, "https", m.port, password)
	var states []bmcv1.PowerState
	for _, action := range []bmcv1.PowerAction{"status", "off", "cycle", "on", "cycle", "reset", "soft", "soft", "reset", "status", "off"} {
		state, err := b.SetPower(t.Context(), action)
		must(t, err)
		states = append(states, state)
	}
	if got, want := fmt.Sprint(states), "[off off on on on on off off on on off]"; got != want {
		t.Errorf("got the states %s, want %s", got, want)
	}
	if got, want := m.history("o"), "on, off, on, off, on, off, on, off"; got != want {
		t.Errorf("the machine went %s, want %s", got, want)
	}
	if got := m.history("log") + ", "; got != strings.Repeat("login, logout, ", len(states)) {
		t.Errorf("a session was left open: %s", got)
	}
}

func TestOddBMCsStillNetboot(t *testing.T) {
	const amiRoot = `{"RedfishVersion":"1","Vendor":"AMI","Links":{"Sessions":{"@odata.id":"/redfish/v1/SessionService/Sessions"}}}`
	for name, quirk := range map[string]quirk{
		"rejects the mode":              answers("BootSourceOverrideMode", 400, `{"error":{"code":"Base.1.0.PropertyUnknown"}}`),
		"drops a request with the mode": answers("BootSourceOverrideMode", 204, ""),
		"has no sessions":               answers("Sessions", 405, ""),
	} {
		t.Run(name, func(t *testing.T) {
			// An AMI is sent the mode first.
			m := newMock(t, quirk, answers("GET /redfish/v1/ ", 200, amiRoot))
			must(t, doAll(t.Context(), bmcAt(t, "https", m.port, password), netboot))
			if got := m.history("o"); got != "on Pxe" {
				t.Errorf("the machine went %q", got)
			}
		})
	}
}

func TestEachFaultHasItsOwnMessage(t *testing.T) {
	elsewhere := newMock(t)
	for name, c := range map[string]struct {
		quirk  quirk
		reason Reason
		text   string
	}{
		"ignores the override": {answers("PATCH", 204, ""), RequestIgnored, "accepted the boot override pxe for the next boot, but holds no boot override"},
		"ignores power-on":     {answers("ResetType", 204, ""), RequestIgnored, "request to power on, but after 100ms it reports the power as off"},
		"read-only account":    {answers("PATCH", 403, `{"error":{"code":"x","message":"Too few rights."}}`), RequestRefused, "HTTP 403: Too few rights."},
		"repeats the login":    {answers("UserName", 500, fmt.Sprintf(`{"error":{"code":"x","message":%q}}`, "got "+password)), RequestRefused, "got (hidden)"},
		"is busy":              {answers("UserName", 503, ""), Busy, "is not ready for a request"},
		"forbids the login":    {answers("UserName", 403, ""), LoginRefused, "refused the login"},
		"locks the account":    {answers("UserName", 403, `{"error":{"message":"Locked. Try again later."}}`), LoginRefused, "refused the login"},
		"refuses as an iLO": {
			answers("UserName", 400, `{"error":{"@Message.ExtendedInfo":[{"MessageId":"iLO.2.14.UnauthorizedLoginAttempt"}]}}`),
			LoginRefused, "refused the login",
		},
		"has no licence": {
			answers("UserName", 403, `{"error":{"@Message.ExtendedInfo":{"MessageId":"Base.1.0.OemLicenseNotPassed"}}}`),
			Unsupported, "lacks a licence",
		},
		"is a printer":    {answers("GET", 200, "<html>"), Unreachable, "a web server without Redfish"},
		"never ends":      {answers("GET", 200, `{"Name":"`+strings.Repeat("x", maxAnswer)+`","RedfishVersion":"1"}`), Unreachable, "without Redfish"},
		"has two systems": {answers("GET /redfish/v1/Systems ", 200, `{"Members@odata.count":2,"Members":[{"@odata.id":"/redfish/v1/Systems/1"},{"@odata.id":"/redfish/v1/Systems/1?b"}]}`), Unsupported, "systemName"},
		"redirects the login": {func(w http.ResponseWriter, r *http.Request, _ string) bool {
			if r.Method == http.MethodPost {
				http.Redirect(w, r, fmt.Sprintf("https://127.0.0.1:%d%s", elsewhere.port, r.URL.Path), http.StatusTemporaryRedirect)
			}
			return r.Method == http.MethodPost
		}, Unreachable, "it points to https://127.0.0.1:"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t, c.quirk)
			wantFailure(t, doAll(t.Context(), bmcAt(t, "https", m.port, password), netboot), c.reason, c.text)
			if got := m.history("o") + elsewhere.history(""); got != "" {
				t.Errorf("this happened: %s", got)
			}
		})
	}
	t.Run("hangs", func(t *testing.T) {
		m := newMock(t, func(_ http.ResponseWriter, r *http.Request, _ string) bool { <-r.Context().Done(); return true })
		b := bmcAt(t, "https", m.port, password)
		b.patience.answer = 500 * time.Millisecond
		wantFailure(t, doAll(t.Context(), b, netboot), Slow, "did not answer in time")
	})
	t.Run("is not there", func(t *testing.T) {
		b := bmcAt(t, "", deadPort(t), password)
		b.patience.connect = 600 * time.Millisecond
		err := doAll(t.Context(), b, netboot)
		wantFailure(t, err, Unreachable, "(connection refused), nor by IPMI on UDP")
	})
}

func TestAnInterruptedActionClosesItsSession(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	m := newMock(t, func(_ http.ResponseWriter, _ *http.Request, body string) bool {
		if strings.Contains(body, "ResetType") {
			interrupt()
		}
		return false
	})
	_, err := bmcAt(t, "https", m.port, password).SetPower(ctx, bmcv1.PowerOn)
	if got := m.history("log"); err == nil || reasonOf(err) != "" || got != "login, logout" {
		t.Errorf("got %v and %s", err, got)
	}
}

func TestIPMI(t *testing.T) {
	port, dir := startIPMISim(t)
	wantMachine := func(want string) {
		t.Helper()
		power, _ := os.ReadFile(filepath.Join(dir, "power"))
		boot, _ := os.ReadFile(filepath.Join(dir, "boot"))
		if got := strings.Join(strings.Fields(string(power)+string(boot)), " "); got != want {
			t.Fatalf("the simulator's power and boot are %q, want %q", got, want)
		}
	}
	_, err := bmcAt(t, "ipmi", port, wrongPassword).SetPower(t.Context(), bmcv1.PowerOn)
	wantFailure(t, err, LoginRefused, `refused the login of the user "admin" by IPMI`)
	stranger := bmcAt(t, "ipmi", port, password)
	stranger.username = "nobody"
	_, err = stranger.SetPower(t.Context(), bmcv1.PowerOn)
	wantFailure(t, err, LoginRefused, `"nobody"`)
	wantMachine("0 none")

	must(t, doAll(t.Context(), bmcAt(t, "ipmi", port, password), netboot))
	wantMachine("1 pxe")
	// The simulator has room for 63 sessions.
	for range 70 {
		_, err := bmcAt(t, "ipmi", port, password).SetPower(t.Context(), bmcv1.PowerHardOff)
		must(t, err)
	}
	wantMachine("0 pxe")

	// One BMC with both protocols, whose Redfish ignores every change.
	must(t, os.WriteFile(filepath.Join(dir, "boot"), []byte("none\n"), 0o600))
	m := newMock(t, answers("PATCH", 204, ""), answers("ResetType", 204, ""))
	both := bmcAt(t, "https", m.port, password)
	both.connection.Port = port
	must(t, doAll(t.Context(), both, netboot))
	wantMachine("1 pxe")

	// Nor is a missing licence the end.
	must(t, os.WriteFile(filepath.Join(dir, "boot"), []byte("none\n"), 0o600))
	unlicensed := bmcAt(t, "https", newMockWith(t, []virtual.Trait{virtual.NoLicence}).port, password)
	unlicensed.connection.Port = port
	must(t, doAll(t.Context(), unlicensed, netboot))
	wantMachine("1 pxe")

	// A login that Redfish refuses is not tried by IPMI, where it would work.
	both.connection.ProviderOptions.Redfish.Port = newMock(t, answers("UserName", 401, "")).port
	_, err = both.SetPower(t.Context(), bmcv1.PowerHardOff)
	wantFailure(t, err, LoginRefused, "by Redfish")
	both.connection.ProviderOptions.PreferredOrder = []string{"IPMItool", "gofish"}
	_, err = both.SetPower(t.Context(), bmcv1.PowerHardOff)
	must(t, err)
	wantMachine("0 pxe")
}

func TestOnlyABareAddressGetsBothUsualPorts(t *testing.T) {
	for _, c := range []struct {
		scheme          string
		port, protocols int
	}{{"", 0, 2}, {"https", 443, 2}, {"ipmi", 0, 2}, {"", 6230, 2}, {"https", 8443, 1}, {"http", 8000, 1}, {"ipmi", 6230, 1}} {
		if got := len(bmcAt(t, c.scheme, c.port, password).protocols()); got != c.protocols {
			t.Errorf("%+v has %d protocols", c, got)
		}
	}
}

func TestCheck(t *testing.T) {
	good, locked, busy := newMock(t), newMock(t), newMock(t, answers("UserName", 503, ""))
	machines := []hardware.Machine{
		row(t, "good", "https", good.port, password), {Hostname: "by-hand"}, row(t, "typo", "https", locked.port, wrongPassword),
		row(t, "gone", "https", deadPort(t), password), row(t, "busy", "https", busy.port, password),
	}
	for i := range machines {
		machines[i].Line = i + 2
	}
	findings := Check(t.Context(), machines, "h.csv")
	if len(findings) != 3 || findings.Count(finding.Warning) != 1 {
		t.Fatalf("got %v", findings)
	}
	for i, want := range []string{
		"h.csv:4: error: bmc_password: the BMC of typo at 127.0.0.1 refused the login",
		`h.csv:5: error: bmc_ip "127.0.0.1": the BMC of gone cannot be reached`,
		`h.csv:6: warning: bmc_ip "127.0.0.1": the BMC of busy is not ready`,
	} {
		if got := findings[i].String(); !strings.HasPrefix(got, want) || findings[i].Fix == "" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := good.history("") + "; " + locked.history(""); got != "login, logout; login" {
		t.Errorf("the check did this: %s", got)
	}
}
