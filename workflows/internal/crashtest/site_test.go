package crashtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hookos"
	"github.com/ingot/ingot/internal/netnstest"
)

const (
	adminAddress = "10.0.0.1"
	// routerAddress leads to the machines, and has the site's other servers.
	routerAddress = "10.0.0.2"
	bootServer    = "http://" + adminAddress + ":7171"
	namespace     = "eksa-system"
	saysReady     = "ready, with"
	// patience is for what only a hang should use up.
	patience = 5 * time.Minute
	// binVariable names the folder with the programs, once they are built.
	binVariable = "INGOT_CRASHTEST_BIN"
)

func TestMain(m *testing.M) {
	if os.Getenv(binVariable) == "" {
		if err := build(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	log.SetLogger(logr.Discard())
	netnstest.Main(m)
}

// build does what may need the network, which the tests do not have.
func build() error {
	if output, err := exec.Command("make", "-C", "../../..", "build").CombinedOutput(); err != nil {
		return fmt.Errorf("make build: %w\n%s", err, output)
	}
	bin, binErr := filepath.Abs("../../../bin")
	cache, cacheErr := os.UserCacheDir()
	if err := errors.Join(binErr, cacheErr, os.Setenv(binVariable, bin)); err != nil {
		return err
	}
	_, err := hookos.Ensure(context.Background(), hookos.Options{Agent: filepath.Join(bin, "ingot-agent"), CacheDir: filepath.Join(cache, "ingot")})
	return err
}

// site is an admin machine, and behind a router the machines, which are this process.
type site struct {
	testing.TB
	admin *netnstest.Namespace
	// dir is the user's working folder.
	dir, stateDir string
	machines      []*machine
	runs          []*run
}

func newSite(t testing.TB, machines int) *site {
	s, own := &site{TB: t, admin: netnstest.New(t)}, netnstest.Own(t)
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

// run is one run of ingot.
type run struct {
	*site
	cmd   *exec.Cmd
	file  string
	ended chan struct{}
}

func (s *site) start(args ...string) *run {
	output, err := os.CreateTemp(s.dir, "output")
	s.must(err)
	defer output.Close()
	r := &run{s, s.admin.Command(filepath.Join(os.Getenv(binVariable), "ingot"), args...), output.Name(), make(chan struct{})}
	r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr, r.cmd.Env = s.dir, output, output, append(os.Environ(), "NO_PROXY=*")
	s.must(r.cmd.Start())
	go func() {
		_ = r.cmd.Wait() // exit reads the status.
		close(r.ended)
	}()
	s.Cleanup(r.kill)
	s.runs = append(s.runs, r)
	return r
}

func (s *site) serve(flags ...string) *run {
	return s.start(append([]string{"serve", "-z", "hardware.csv", "--state-dir", s.stateDir, "--interface", "lan"}, flags...)...)
}

func (r *run) kill() {
	_ = r.cmd.Process.Kill() // It may have ended already.
	<-r.ended
}

func (r *run) output() string {
	text, err := os.ReadFile(r.file)
	r.must(err)
	return string(text)
}

// await fails the test if the run ends first.
func (r *run) await(what string, done func() bool) *run {
	r.Helper()
	for deadline := time.After(patience); !done(); {
		select {
		case <-time.After(5 * time.Millisecond):
			continue
		case <-r.ended:
		case <-deadline:
		}
		if !done() {
			r.Fatalf("never saw %s; ingot (%v) printed:\n%s", what, r.cmd.ProcessState, r.output())
		}
	}
	return r
}

func (r *run) awaitText(text string) *run {
	r.Helper()
	return r.await(text, func() bool { return strings.Contains(r.output(), text) })
}

// exit waits for the run to end with this status, having printed these texts.
func (r *run) exit(status int, texts ...string) {
	r.Helper()
	select {
	case <-r.ended:
	case <-time.After(patience):
		r.Fatalf("ingot did not end; it printed:\n%s", r.output())
	}
	if r.cmd.ProcessState.ExitCode() != status {
		r.Fatalf("got %v, want status %d; ingot printed:\n%s", r.cmd.ProcessState, status, r.output())
	}
	for _, text := range texts {
		r.awaitText(text)
	}
}

func (s *site) storeConfig() (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(s.stateDir, "kubeconfig"))
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	config.Dial = func(_ context.Context, network, address string) (conn net.Conn, err error) {
		s.admin.Do(func() { conn, err = net.Dial(network, address) })
		return conn, err
	}
	return config, nil
}

// store returns a client that outlasts restarts of ingot, as its kubeconfig does.
func (s *site) store() client.Client {
	scheme := runtime.NewScheme()
	config, err := s.storeConfig()
	s.must(errors.Join(err, tinkv1.AddToScheme(scheme)))
	store, err := client.New(config, client.Options{Scheme: scheme})
	s.must(err)
	return client.NewNamespacedClient(store, namespace)
}

// persist repeats a step until it succeeds, as firmware and users do.
func persist(ctx context.Context, step func() error) error {
	for {
		err := step()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}
