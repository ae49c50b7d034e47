package bmc

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	"github.com/ingot/ingot/hardware"
)

func ofRow(t *testing.T, row hardware.Machine) BMC {
	t.Helper()
	b, err := OfRow(row)
	must(t, err)
	return b
}

func askPower(t *testing.T, b BMC) error {
	_, err := b.SetPower(t.Context(), bmcv1.PowerStatus)
	return err
}

func TestAStrangerGetsNoLoginByIPMIEither(t *testing.T) {
	ipmiPort, _ := startIPMISim(t)
	m := newMock(t)
	listed := row(t, "a", "https", m.port, password)
	withBoth := func(order ...string) BMC {
		b := ofRow(t, listed)
		b.connection.Port, b.connection.ProviderOptions.PreferredOrder = ipmiPort, order
		return b
	}
	must(t, askPower(t, withBoth("gofish")))
	must(t, askPower(t, withBoth("ipmitool", "gofish")))

	// IPMI would answer each of these.
	m.renewCertificate(t)
	wantFailure(t, askPower(t, withBoth("gofish")), CertificateChanged, m.fingerprint())
	wantFailure(t, askPower(t, withBoth("ipmitool", "gofish")), CertificateChanged, m.fingerprint())

	byCA := withBoth("gofish")
	byCA.connection.InsecureTLS, byCA.pin = false, pin{}
	wantFailure(t, askPower(t, byCA), CertificateRefused, "insecureTLS")

	closed, chosen := withBoth("gofish"), withBoth("ipmitool", "gofish")
	closed.connection.ProviderOptions.Redfish.Port = deadPort(t)
	chosen.connection.ProviderOptions.Redfish.Port = deadPort(t)
	wantFailure(t, askPower(t, closed), Unreachable, "ipmi://")
	must(t, askPower(t, chosen))

	if got := m.history(""); got != "login, logout" {
		t.Errorf("Redfish saw %s, want only the first session", got)
	}
}

func TestAPinHoldsForEverySpellingOfTheAddress(t *testing.T) {
	for _, spelling := range []hardware.BMC{{}, {Scheme: "https", Port: 443}, {Scheme: "ipmi"}, {Scheme: "http"}} {
		if got := bmcAt(t, spelling.Scheme, spelling.Port, password).pinAddress(); got != net.JoinHostPort("127.0.0.1", "443") {
			t.Errorf("%+v has the pin of %q", spelling, got)
		}
	}
}

func TestASessionEndsWhenTheCertificateChanges(t *testing.T) {
	var (
		m        *mock
		requests atomic.Int32
	)
	m = newMock(t, func(_ http.ResponseWriter, r *http.Request, _ string) bool {
		if requests.Add(1); r.Method == http.MethodPost {
			m.renewCertificate(t)
			requests.Store(0)
		}
		return false
	})
	wantFailure(t, askPower(t, bmcAt(t, "https", m.port, password)), CertificateChanged, "not the pinned")
	if got := requests.Load(); got != 0 {
		t.Errorf("%d requests took the session's token to the new certificate", got)
	}
}

func TestPinsHaveASparePlaceAndAreNeverGuessed(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	m := newMock(t)
	piped := row(t, "a", "https", m.port, password)
	// Not even root can make a file in this folder.
	piped.BMC.File = "/dev/fd/63"
	must(t, askPower(t, ofRow(t, piped)))
	m.renewCertificate(t)
	wantFailure(t, askPower(t, ofRow(t, piped)), CertificateChanged, "-z /dev/fd/63")

	damaged := row(t, "a", "https", m.port, password)
	path := filepath.Join(filepath.Dir(damaged.BMC.File), "bmc-certificates.json")
	must(t, os.WriteFile(path, nil, 0o600))
	findings := Check(t.Context(), []hardware.Machine{damaged, damaged}, damaged.BMC.File)
	if len(findings) != 1 || !findings.HasErrors() || !strings.Contains(findings[0].String(), path) {
		t.Errorf("got %v, want one error that names %s", findings, path)
	}
	if got := m.history(""); got != "login, logout" {
		t.Errorf("the BMC saw %s, want only the first session", got)
	}
}

func TestWhichPinHolds(t *testing.T) {
	early, late := time.Unix(1, 0), time.Now().Add(time.Hour)
	ahead := pin{"a", late, true}
	for _, c := range []struct{ winner, loser pin }{
		{pin{"a", late, false}, pin{}},
		{pin{"a", early, false}, pin{"b", late, false}},
		{pin{"a", early, true}, pin{"b", late, false}},
		{pin{"a", late, true}, pin{"b", early, false}},
		{pin{"a", late, true}, pin{"b", early, true}},
		{ahead.replacedBy("b"), ahead},
	} {
		if !c.winner.beats(c.loser) || c.loser.beats(c.winner) {
			t.Errorf("%+v does not beat %+v", c.winner, c.loser)
		}
	}
}

// The controllers have only the store, as in a replica.
func TestAStoredPinOutlivesItsMachineAndIngot(t *testing.T) {
	s, m := newSite(t), newMock(t)
	listed := row(t, "a", "https", m.port, password)
	machine, secret := s.add(listed)
	stop := s.run()
	s.awaitMachine(machine, bmcv1.Off, "")
	stop()
	old, renewed, before := m.fingerprint(), m.renewCertificate(t), m.history("")

	must(t, s.Delete(t.Context(), machine))
	machine, _ = listed.BMCObjects()
	must(t, s.Create(t.Context(), machine))
	secret.Data[corev1.BasicAuthPasswordKey] = []byte(wrongPassword)
	must(t, s.Update(t.Context(), secret))
	s.run()
	s.awaitMachine(machine, bmcv1.Unknown, CertificateChanged)
	job := s.order("refused", "a", netboot...)
	s.awaitJob(job, bmcv1.Failed, "`ingot power trust a --fingerprint "+renewed+"`")
	s.awaitJob(job, bmcv1.Failed, old)

	// A file that has never seen this BMC learns its pin from the store.
	rows := []hardware.Machine{listed}
	must(t, SharePins(t.Context(), s, rows))
	if findings := Check(t.Context(), rows, "h.csv"); !findings.HasErrors() || !strings.Contains(findings[0].String(), old) {
		t.Errorf("the check found %v", findings)
	}
	if got := m.history(""); got != before {
		t.Errorf("the BMC saw %s, want no more than %s", got, before)
	}

	_, _, err := ofRow(t, listed).Trust(t.Context(), renewed)
	must(t, err)
	must(t, SharePins(t.Context(), s, rows))
	s.awaitMachine(machine, bmcv1.Unknown, LoginRefused)
}
