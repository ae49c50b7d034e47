// Package sitetest is what the tests share that run the real ingot program
// against scripted machines: the build, the process, its store, and a netboot.
//
// A package that uses it declares
//
//	func TestMain(m *testing.M) { sitetest.Main(m) }
package sitetest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/ingot/ingot/hookos"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
	"github.com/ingot/ingot/internal/lab/netnstest"
)

const (
	// Patience is for what only a hang should use up.
	Patience = 5 * time.Minute
	// binVariable names a folder with ingot, such as an older release's. Without it ingot is built.
	binVariable = "INGOT_TEST_BIN"
)

// Main builds ingot, which may need the network, and then runs the tests without it. It does not return.
func Main(m *testing.M) {
	if os.Getenv(binVariable) == "" {
		if err := build(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	log.SetLogger(logr.Discard())
	netnstest.Main(m)
}

// Install lays ingot out as a package does, and returns its path.
// No scripted machine starts HookOS or ingot-node, so those files hold only their names.
func Install(t testing.TB) string {
	t.Helper()
	return install(t, os.Getenv(binVariable))
}

// InstallFirstRelease is Install for the program that `make e2e` builds from the first release.
func InstallFirstRelease(t testing.TB) string {
	t.Helper()
	return install(t, "../../../bin/first-release/bin")
}

func install(t testing.TB, from string) string {
	t.Helper()
	root := t.TempDir()
	bin, share := filepath.Join(root, "bin"), filepath.Join(root, "share", "ingot", "hookos")
	err := errors.Join(os.Mkdir(bin, 0o700), os.MkdirAll(share, 0o700))
	for _, name := range hookos.Files(arch.AMD64) {
		err = errors.Join(err, os.WriteFile(filepath.Join(share, name), []byte(name), 0o600))
	}
	err = errors.Join(err, os.WriteFile(filepath.Join(bin, nodeprogram.Name), []byte(nodeprogram.Name), 0o600))
	// A download that is not read must be too large for a socket's buffers, as a real kernel is.
	err = errors.Join(err, os.Truncate(filepath.Join(share, "vmlinuz-"+arch.AMD64.Kernel()), 12<<20))
	built, installed := filepath.Join(from, "ingot"), filepath.Join(bin, "ingot")
	if os.Link(built, installed) != nil {
		// Were this process to write the copy, a child that another test forks meanwhile could keep it busy.
		err = errors.Join(err, exec.Command("cp", built, installed).Run())
	}
	if err != nil {
		t.Fatalf("installing %s: %v", built, err)
	}
	return installed
}

func build() error {
	if output, err := exec.Command("make", "-C", "../../..", "bin/ingot").CombinedOutput(); err != nil {
		return fmt.Errorf("make bin/ingot: %w\n%s", err, output)
	}
	bin, err := filepath.Abs("../../../bin")
	return errors.Join(err, os.Setenv(binVariable, bin))
}

// StoreConfig returns the way to the store of an ingot that runs in admin. It outlasts restarts, as the kubeconfig does.
func StoreConfig(admin *netnstest.Namespace, stateDir string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(stateDir, "kubeconfig"))
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	config.Dial = func(_ context.Context, network, address string) (conn net.Conn, err error) {
		admin.Do(func() { conn, err = net.Dial(network, address) })
		return conn, err
	}
	return config, nil
}

// Persist repeats a step until it succeeds, as firmware and users do.
func Persist(ctx context.Context, step func() error) error {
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
