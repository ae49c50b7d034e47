package agent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// admin keeps what it is sent, or answers with an error status.
type admin struct {
	credential protocol.Credential

	mu      sync.Mutex
	status  int
	output  string
	verdict protocol.FirstBoot
}

func newAdmin(t *testing.T, status int) *admin {
	a := &admin{status: status}
	server := httptest.NewTLSServer(a)
	t.Cleanup(server.Close)
	a.credential = protocol.Credential{
		Server:      netip.MustParseAddrPort(server.Listener.Addr().String()),
		Fingerprint: sha256.Sum256(server.Certificate().RawSubjectPublicKeyInfo),
	}
	return a
}

func (a *admin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var news struct {
		protocol.FirstBoot
		Text string
	}
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, protocol.MaxRequest)).Decode(&news) == nil && a.status == http.StatusOK {
		a.output += news.Output + news.Text
		a.verdict = news.FirstBoot
	}
	http.Error(w, "{}", a.status)
}

func (a *admin) answer(status int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.status = status
}

func (a *admin) heard() (output string, verdict protocol.FirstBoot) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.output, a.verdict
}

func newRoot(t *testing.T, files map[string]string) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() { root.Close() })
	for name, content := range files {
		must(t, root.MkdirAll(path.Dir(name), 0o755))
		must(t, root.WriteFile(name, []byte(content), 0o644))
	}
	return root
}

func leftovers(t *testing.T, root *os.Root) (names []string) {
	must(t, fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.Contains(name, "ingot") {
			names = append(names, name)
		}
		return err
	}))
	return names
}

const noErrors = `{"v1": {"errors": []}}`

func TestFirstBootOutcomes(t *testing.T) {
	const scriptFailed = `{"v1": {"errors": ["runcmd failed"]}}`
	chatter := strings.Repeat("[preflight] Running pre-flight checks\n", 5000)
	for name, test := range map[string]struct {
		files map[string]string
		want  protocol.FirstBoot
	}{
		"kubeadm succeeds": {
			map[string]string{cloudInitResult: noErrors, bootstrapBegun: "", bootstrapComplete: "", cloudInitOutput: chatter},
			protocol.FirstBoot{Outcome: protocol.Succeeded, Message: "kubeadm has finished"},
		},
		"kubeadm fails": {
			map[string]string{cloudInitResult: scriptFailed, bootstrapBegun: "", cloudInitOutput: strings.Repeat("long ", 9000) +
				"\n[ERROR NumCPU]: too few\n\nutil.py[WARNING]: Failed\nCloud-init v. 25.1 finished\n"},
			protocol.FirstBoot{Outcome: protocol.Failed, Message: "kubeadm failed. Its last words:\n[ERROR NumCPU]: too few"},
		},
		"cloud-init fails before kubeadm": {
			map[string]string{cloudInitResult: scriptFailed, cloudInitOutput: "no space left\n"},
			protocol.FirstBoot{Outcome: protocol.Failed, Message: "cloud-init failed: runcmd failed\nno space left"},
		},
		"no Kubernetes": {
			map[string]string{cloudInitResult: noErrors},
			protocol.FirstBoot{Outcome: protocol.Succeeded, Message: "cloud-init has finished"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, root := newAdmin(t, http.StatusOK), newRoot(t, test.files)
			must(t, plantReporter(root, a.credential))
			must(t, ReportFirstBoot(t.Context(), root.Name()))
			if output, verdict := a.heard(); !reflect.DeepEqual(verdict, test.want) || output != test.files[cloudInitOutput] {
				t.Errorf("got %q and %d bytes, want %q and %d", verdict, len(output), test.want, len(test.files[cloudInitOutput]))
			}
			if names := leftovers(t, root); names != nil {
				t.Errorf("left behind %q", names)
			}
		})
	}
}

func TestRebootBeforeTheAdminMachineHasHeard(t *testing.T) {
	for want, files := range map[protocol.Outcome]map[string]string{
		protocol.Interrupted: {bootstrapBegun: ""},
		protocol.Failed:      {bootstrapBegun: "", cloudInitResult: noErrors},
	} {
		a, root := newAdmin(t, http.StatusServiceUnavailable), newRoot(t, files)
		must(t, plantReporter(root, a.credential))
		firstBoot, shutDown := context.WithTimeout(t.Context(), time.Minute)
		go func() {
			defer shutDown()
			var saved protocol.FirstBoot
			for saved.Outcome != want && pause(firstBoot, 10*time.Millisecond) == nil {
				_ = readJSON(root, reporterVerdict, &saved) // It is absent at first.
			}
		}()
		must(t, ReportFirstBoot(firstBoot, root.Name()))

		// In the second boot cloud-init has nothing to do, and reports no error.
		must(t, root.Remove(bootstrapBegun))
		must(t, root.MkdirAll(path.Dir(cloudInitResult), 0o755))
		must(t, root.WriteFile(cloudInitResult, []byte(noErrors), 0o644))
		a.answer(http.StatusOK)
		must(t, ReportFirstBoot(t.Context(), root.Name()))
		if _, verdict := a.heard(); verdict.Outcome != want || leftovers(t, root) != nil {
			t.Errorf("got %q, want %s; left behind %q", verdict, want, leftovers(t, root))
		}
	}
}

func TestARejectedReporterRemovesItself(t *testing.T) {
	root := newRoot(t, nil)
	must(t, plantReporter(root, newAdmin(t, http.StatusForbidden).credential))
	if err := ReportFirstBoot(t.Context(), root.Name()); err == nil || leftovers(t, root) != nil {
		t.Errorf("got %v; left behind %q", err, leftovers(t, root))
	}
}

func TestPlantSeed(t *testing.T) {
	const userData = "var/lib/cloud/seed/nocloud/user-data"
	seed := protocol.Seed{UserData: []byte("keys")}
	if err := plantSeed(newRoot(t, nil), seed); err == nil || !strings.Contains(err.Error(), "no cloud-init") {
		t.Errorf("in an image without cloud-init: got %v", err)
	}
	// The image has a seed of its own, which anyone may read.
	root := newRoot(t, map[string]string{"etc/cloud/cloud.cfg": "", userData: "an older and longer text"})
	must(t, plantSeed(root, seed))
	got, err := root.ReadFile(userData)
	must(t, err)
	info, err := root.Stat(userData)
	must(t, err)
	if !slices.Equal(got, seed.UserData) || info.Mode() != 0o600 {
		t.Errorf("got %q with mode %s", got, info.Mode())
	}
}
