package crashtest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

const (
	adminAddress = "10.0.0.1"
	// routerAddress leads to the machines, and has the site's other servers.
	routerAddress = "10.0.0.2"
	bootServer    = "http://" + adminAddress + ":7171"
	namespace     = "eksa-system"
	saysReady     = "ready, with"
	patience      = sitetest.Patience
)

func TestMain(m *testing.M) { sitetest.Main(m) }

// site is an admin machine, and behind a router the machines, which are this process.
type site struct {
	testing.TB
	admin   *netnstest.Namespace
	program string
	// dir is the user's working folder.
	dir, stateDir string
	machines      []*machine
	runs          []*sitetest.Run
}

func newSite(t testing.TB, machines int) *site {
	s, own := &site{TB: t, admin: netnstest.New(t), program: sitetest.Install(t)}, netnstest.Own(t)
	netnstest.Connect(
		netnstest.Port{In: s.admin, Name: "lan", Address: adminAddress + "/24"},
		netnstest.Port{In: own, Name: "uplink", Address: routerAddress + "/24"})
	s.admin.Run("ip", "route", "add", "10.1.0.0/16", "via", routerAddress)
	own.Run("ip", "route", "replace", "local", "10.1.0.0/16", "dev", "lo")
	s.reset(machines)
	return s
}

// reset gives the site a new working folder, with a hardware.csv of new machines.
func (s *site) reset(machines int) {
	s.dir, s.machines = s.TempDir(), nil
	s.stateDir = filepath.Join(s.dir, "state")
	rows := columns + "\n"
	for i := range machines {
		s.machines = append(s.machines, newMachine(i))
		rows += s.machines[i].row() + "\n"
	}
	s.write("hardware.csv", rows)
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name, text string) {
	path := filepath.Join(s.dir, name)
	s.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

func (s *site) start(args ...string) *sitetest.Run {
	cmd := s.admin.Command(s.program, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "NO_PROXY=*")
	run := sitetest.Start(s, cmd)
	s.runs = append(s.runs, run)
	return run
}

func (s *site) serve(flags ...string) *sitetest.Run {
	return s.start(append([]string{"serve", "-z", "hardware.csv", "--state-dir", s.stateDir, "--interface", "lan"}, flags...)...)
}

func (s *site) storeConfig() (*rest.Config, error) { return sitetest.StoreConfig(s.admin, s.stateDir) }

// store returns a client that outlasts restarts of ingot, as its kubeconfig does.
func (s *site) store() client.Client {
	scheme := runtime.NewScheme()
	config, err := s.storeConfig()
	s.must(errors.Join(err, tinkv1.AddToScheme(scheme)))
	store, err := client.New(config, client.Options{Scheme: scheme})
	s.must(err)
	return client.NewNamespacedClient(store, namespace)
}
