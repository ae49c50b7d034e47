package consenttest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/ingot/ingot/workflows/internal/protocol"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

// system is an installed OS. Its machine's mutex guards the fields that change.
type system struct {
	// image is the digest of the image's index.
	image    string
	written  time.Time
	userData string
	// reporter is nil for an OS with no seed, and once its first boot has been reported.
	reporter *protocol.Client

	// cluster is set once kubeadm has made this a node. The drive of the one that started it holds the cluster itself.
	cluster                        *cluster
	isControlPlane, startedCluster bool
}

var (
	joinToken  = regexp.MustCompile(`token: (\w+)\.\w+`)
	providerID = regexp.MustCompile(`tinkerbell://[\w./-]+`)
)

// system returns the OS that runs, or nil.
func (m *machine) system() *system {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.running
}

// cluster returns the cluster that the running OS has joined, or nil.
func (m *machine) cluster() *cluster {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running == nil {
		return nil
	}
	return m.running.cluster
}

// isNodeOf tells whether the machine runs, and c has it as a Node.
func (m *machine) isNodeOf(c *cluster) bool { return c != nil && m.cluster() == c && c.hasNode(m.name) }

func (m *machine) setRunning(os *system) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running = os
}

// runSystem returns when the power has gone, and all that the OS served is closed.
func (m *machine) runSystem(ctx context.Context, os *system) {
	var services sync.WaitGroup
	defer services.Wait()
	pause(ctx, m.site.pace.systemStart)
	m.setRunning(os)
	defer m.setRunning(nil)
	services.Go(func() { m.answer(ctx, 22) })
	if err := m.runNode(ctx, os, &services); err != nil && ctx.Err() == nil {
		m.site.Errorf("the OS of %s: %v", m.name, err)
	}
	<-ctx.Done()
}

func (m *machine) runNode(ctx context.Context, os *system, services *sync.WaitGroup) error {
	if os.cluster == nil && strings.Contains(os.userData, "kubeadm") {
		if err := m.runKubeadm(ctx, os); err != nil {
			return err
		}
	}
	if os.startedCluster {
		if err := os.cluster.serve(ctx, m, services); err != nil {
			return err
		}
	}
	if os.cluster != nil {
		services.Go(func() { m.answer(ctx, 10250) })
		if err := os.cluster.register(ctx, m, os); err != nil {
			return err
		}
	}
	if os.reporter != nil {
		// The OS works the same if nobody listens.
		_ = os.reporter.FirstBoot(ctx, protocol.FirstBoot{Outcome: protocol.Succeeded, Message: "cloud-init has finished"})
	}
	if ctx.Err() == nil {
		os.reporter = nil
	}
	return nil
}

// runKubeadm starts a cluster with the seed's certificate authorities, or joins the one that knows the seed's token.
func (m *machine) runKubeadm(ctx context.Context, os *system) error {
	err := m.pass(ctx, atFirstBoot)
	if err != nil {
		return err
	}
	var joined *cluster
	starts := strings.Contains(os.userData, "kubeadm init")
	if starts {
		pause(ctx, m.site.pace.kubeadmInit)
		joined, err = startCluster(os.userData)
	} else {
		pause(ctx, m.site.pace.kubeadmJoin)
		joined, err = m.discover(ctx, os.userData)
	}
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	os.cluster, os.startedCluster, os.isControlPlane = joined, starts, strings.Contains(os.userData, pkiFolder+"ca.key")
	return nil
}

func (m *machine) discover(ctx context.Context, userData string) (found *cluster, err error) {
	token := joinToken.FindStringSubmatch(userData)
	if token == nil {
		return nil, errors.New("the seed has no token to join with")
	}
	err = sitetest.Persist(ctx, func() error {
		if found = m.site.machines[0].cluster(); found == nil {
			return errors.New("no cluster is up")
		}
		return found.checkToken(ctx, token[1])
	})
	return found, err
}

// seedFiles returns the files that cloud-init would write, by path.
func seedFiles(userData string) (map[string][]byte, error) {
	var config struct {
		Files []struct{ Path, Content string } `json:"write_files"`
	}
	if err := yaml.Unmarshal([]byte(userData), &config); err != nil {
		return nil, fmt.Errorf("reading the seed: %w", err)
	}
	files := map[string][]byte{}
	for _, file := range config.Files {
		files[file.Path] = []byte(file.Content)
	}
	return files, nil
}

// answer takes connections on a port of the machine's own address, and closes them.
func (m *machine) answer(ctx context.Context, port uint16) {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(m.Address, port).String())
	if err != nil {
		m.site.Error(err)
		return
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		conn.Close()
	}
}
