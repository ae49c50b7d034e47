package consenttest

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

const (
	clusterName = "demo"
	namespace   = "eksa-system"
	// stateDir is within the project's folder.
	stateDir = clusterName + "/state"
)

func TestMain(m *testing.M) {
	// A scene waits for about half of its time. The command line, which is read later, can still set this.
	if err := flag.Set("test.parallel", fmt.Sprint(2*runtime.GOMAXPROCS(0))); err != nil {
		log.Fatal(err)
	}
	sitetest.Main(m)
}

// sites gives each site addresses of its own: the machines of all are in this process's one namespace.
var sites atomic.Uint32

// The subnets of a site.
const (
	adminSubnet = iota
	machineSubnet
	bmcSubnet
)

// site is an admin machine with a user's project folder, and behind a router the machines.
type site struct {
	testing.TB
	number  byte
	admin   *netnstest.Namespace
	program string
	// root holds the cache and the project's folder, which is dir.
	root, dir string
	// machines has the control plane's machine first, and then the workers'.
	machines []*machine
	ledger   ledger
	// pace is zero for machines that take no time.
	pace pace
	// typed is what the user types into the next command.
	typed string
	// lacksWriting is set while the program is the first release, whose protocol has no such call.
	lacksWriting atomic.Bool
}

// pace is how long a machine takes over each step, and between two questions of an agent that has to wait.
type pace struct {
	selfTest, hookOS, write, systemStart, kubeadmInit, kubeadmJoin time.Duration
	question                                                       time.Duration
}

// newSite returns a site whose files list all of its machines, for a cluster with no workers. The test runs in parallel.
func newSite(t *testing.T, machines int) *site {
	t.Parallel()
	return buildSite(t, machines)
}

func buildSite(t testing.TB, machines int) *site {
	s := &site{TB: t, number: byte(sites.Add(1)), admin: netnstest.New(t), program: sitetest.Install(t), root: t.TempDir()}
	s.dir = filepath.Join(s.root, "project")
	s.connect()
	for i := range machines {
		s.machines = append(s.machines, s.newMachine(i))
	}
	s.writeImage("cp.img", "first")
	s.writeImage("worker.img", "first")
	s.writeCluster(0)
	s.writeRows(s.machines...)
	return s
}

func (s *site) address(subnet, host int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, s.number, byte(subnet), byte(host)})
}

func (s *site) adminAddress() netip.Addr { return s.address(adminSubnet, 1) }
func (s *site) endpoint() netip.Addr     { return s.address(machineSubnet, 250) }
func (s *site) gateway() netip.Addr      { return s.address(machineSubnet, 1) }

func (s *site) connect() {
	own, router := netnstest.Own(s), s.address(adminSubnet, 2).String()
	netnstest.Connect(
		netnstest.Port{In: s.admin, Name: "lan", Address: s.adminAddress().String() + "/24"},
		netnstest.Port{In: own, Name: fmt.Sprint("site", s.number), Address: router + "/24"})
	for _, subnet := range []int{machineSubnet, bmcSubnet} {
		prefix := s.address(subnet, 0).String() + "/24"
		s.admin.Run("ip", "route", "add", prefix, "via", router)
		own.Run("ip", "route", "replace", "local", prefix, "dev", "lo")
	}
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// write writes a file of the project's folder.
func (s *site) write(name, text string) {
	s.Helper()
	path := filepath.Join(s.dir, name)
	s.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

// ingot starts a command in the project's folder, with no terminal. A test that fails logs what it printed.
func (s *site) ingot(args ...string) *sitetest.Run {
	s.Helper()
	cmd := s.admin.Command(s.program, args...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "NO_PROXY=*", "XDG_CACHE_HOME="+filepath.Join(s.root, "cache"))
	cmd.Stdin, s.typed = strings.NewReader(s.typed), ""
	run := sitetest.Start(s, cmd)
	s.Cleanup(func() {
		if s.Failed() || testing.Verbose() {
			run.Kill()
			state := cmd.ProcessState
			s.Logf("ingot %s: %v, %s of CPU\n%s", strings.Join(args, " "), state, state.UserTime(), run.Output())
		}
	})
	return run
}

// answering has the user agree at the next command's prompt.
func (s *site) answering() *site {
	s.typed = clusterName + "\n"
	return s
}

// serving starts a command that may answer machines. These know their addresses, so it needs no DHCP.
func (s *site) serving(command string, flags []string) *sitetest.Run {
	s.Helper()
	return s.ingot(slices.Concat(strings.Fields(command), []string{"--interface", "lan", "--dhcp-mode", "off"}, flags)...)
}

func (s *site) create(flags ...string) *sitetest.Run {
	s.Helper()
	return s.serving("create cluster -f cluster.yaml -z hardware.csv", flags)
}

func (s *site) upgrade(flags ...string) *sitetest.Run {
	s.Helper()
	return s.serving("upgrade cluster -f cluster.yaml -z hardware.csv", flags)
}

func (s *site) delete(flags ...string) *sitetest.Run {
	s.Helper()
	return s.serving("delete cluster "+clusterName, flags)
}

func (s *site) wipe(m *machine, flags ...string) *sitetest.Run {
	s.Helper()
	return s.serving("wipe "+m.name+" --state-dir "+stateDir, flags)
}

// serve returns once the store answers. The other commands attach to it.
func (s *site) serve(flags ...string) *sitetest.Run {
	s.Helper()
	return s.serving("serve --state-dir "+stateDir, flags).AwaitText("ready, with")
}

// stop ends a run as Ctrl-C does.
func stop(run *sitetest.Run) {
	run.Signal(os.Interrupt)
	run.Wait()
}

// moveProject gives the project's folder another path.
func (s *site) moveProject() {
	s.must(os.Rename(s.dir, s.dir+"-moved"))
	s.dir += "-moved"
}

// copyState copies the cluster's folder, while no command runs. The function that it returns puts that copy back.
func (s *site) copyState() (restore func()) {
	copied := filepath.Join(s.TempDir(), "copy")
	s.admin.Run("cp", "-a", filepath.Join(s.dir, clusterName), copied)
	return func() {
		s.must(os.RemoveAll(filepath.Join(s.dir, clusterName)))
		s.admin.Run("cp", "-a", copied, filepath.Join(s.dir, clusterName))
	}
}

// createCluster makes a cluster of the first machines, which are blank.
func (s *site) createCluster(workers int) {
	s.Helper()
	nodes := s.machines[:1+workers]
	s.writeCluster(workers)
	s.writeRows(nodes...)
	s.create().Exit(0)
	var want []string
	for _, m := range nodes {
		want = append(want, "installed "+m.name+"-a")
	}
	s.wantLosses(want...)
	s.wantNodes(nodes...)
}

// wantNodes checks that just these machines are running, as the nodes of one cluster.
func (s *site) wantNodes(want ...*machine) {
	s.Helper()
	for _, m := range s.machines {
		got := m.isNodeOf(s.machines[0].cluster())
		if wanted := slices.Contains(want, m); got != wanted {
			s.Fatalf("%s is a node: got %t, want %t", m.name, got, wanted)
		}
	}
}
