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

	"github.com/ingot/ingot/internal/netnstest"
)

const (
	// Patience is for what only a hang should use up.
	Patience = 5 * time.Minute
	// binVariable names a folder with the programs, such as an older release's. Without it they are built.
	binVariable = "INGOT_TEST_BIN"
)

// Main builds the programs, which may need the network, and then runs the tests without it. It does not return.
func Main(m *testing.M) {
	if Programs() == "" {
		if err := build(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	log.SetLogger(logr.Discard())
	netnstest.Main(m)
}

// Programs returns the folder with ingot and ingot-agent.
func Programs() string { return os.Getenv(binVariable) }

func build() error {
	if output, err := exec.Command("make", "-C", "../../..", "build").CombinedOutput(); err != nil {
		return fmt.Errorf("make build: %w\n%s", err, output)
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
