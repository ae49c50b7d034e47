//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

func TestThreeControlPlaneNodesOutliveOne(t *testing.T) {
	s := labUp(t, "--control-planes", "3")
	s.step("its lost state is recovered", site.isRecovered)
	dead := s.losesTheEndpointsHolder()
	s.step("the dead node is replaced", func(s site) {
		wantAll(s.t, s.upgrade(0, "--replace-node", dead, "--yes"), "remove the node "+dead)
		s.awaitThreeReady("etcd")
	})
	s.step("it is restored on one node", func(s site) {
		start(s.t, s.command(ingot, "backup", "cluster", labcluster.Name, "-o", "lab.backup")).exit(0, bootLimit)
		for _, m := range s.Spec().Machines {
			if err := s.PowerOff(s.t.Context(), m.Name); err != nil {
				s.t.Fatal(err)
			}
		}
		s.edit(labcluster.ClusterFile, "count: 3", "count: 1")
		start(s.t, s.command(ingot, "restore", "cluster", "lab.backup", "-f", labcluster.ClusterFile, "-z", labcluster.HardwareFile, "--yes")).exit(0, clusterLimit)
		s.awaitKubectl("without-the-holder-", "get", "configmaps")
		s.awaitKubectl("[node-1]", "get", "nodes", "-o", "jsonpath=[{.items[*].metadata.name}]")
	})
}

func TestAControlPlaneGrowsFromOneToThree(t *testing.T) {
	s := labUp(t)
	if labcluster.CPUsOf(3, arch.Host) == 1 {
		// The first node would leave too little of this host to the two that join it.
		s.edit(labcluster.ClusterFile, "localStorage: true", "localStorage: true\n    metricsServer: false")
		s.upgrade(0)
		mustRun(t, s.kubectl("delete", "deployment", "metrics-server", "-n", "kube-system", "--ignore-not-found"))
		mustRun(t, s.asRoot("192.0.2.11", "echo 0 >/sys/devices/system/cpu/cpu1/online\n"))
	}
	wantAll(t, s.labUp("--control-planes", "3"), "changed in place")
	mustRun(t, s.asRoot("192.0.2.11", "systemctl is-active ingot-endpoint.service\n"))
	s.losesTheEndpointsHolder()
}

const readiness = `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`

// awaitThreeReady waits for a part of the control plane on each node. A kubelet lists its static pods one by one, some time after they run.
func (s site) awaitThreeReady(component string) {
	s.t.Helper()
	s.awaitKubectl("True True True", "get", "pods", "-n", "kube-system", "-l", "component="+component, "-o", readiness)
}

// losesTheEndpointsHolder cuts that node's power, and returns its name.
func (s site) losesTheEndpointsHolder() (dead string) {
	s.awaitThreeReady("kube-apiserver")
	for _, name := range []string{"node-1", "node-2", "node-3"} {
		if strings.Contains(mustRun(s.t, s.command(ingot, "ssh", name, "--ssh-key", "ssh-key", "--", "ip", "address")), " 192.0.2.100/") {
			dead += name
		}
	}
	if err := s.PowerOff(s.t.Context(), dead); err != nil {
		s.t.Fatalf("want one holder of the endpoint: %v", err)
	}
	cut := time.Now()
	// A write needs a majority of etcd too.
	eventually(s.t, bootLimit, "created", func() *exec.Cmd {
		return s.kubectl("--request-timeout=4s", "create", "configmap", fmt.Sprint("without-the-holder-", time.Now().Unix()))
	})
	down := time.Since(cut)
	s.t.Logf("the endpoint took a write %.0f s after %s had lost its power", down.Seconds(), dead)
	if down > 30*time.Second {
		s.t.Error("want that within 30 s")
	}
	return dead
}

const balancerConfig = `defaults
  mode tcp
  timeout connect 10s
  timeout client 1h
  timeout server 1h
listen api
  bind 192.0.2.1:6443
  option httpchk GET /readyz
  timeout check 30s
  default-server check check-ssl verify none inter 3s rise 1 fall 10
  option redispatch 1
  retries 6
  server node-1 192.0.2.11:6443
  server node-2 192.0.2.12:6443
  server node-3 192.0.2.13:6443
`

func TestThreeControlPlaneNodesJoinBehindABalancer(t *testing.T) {
	machine := lab.Machine{CPUs: labcluster.CPUsOf(3, arch.Host)}
	s := newFleetSite(t, machine, machine, machine)
	s.edit(labcluster.ClusterFile, "localStorage: true", "metricsServer: false")
	s.edit(labcluster.ClusterFile, "count: 2", "count: 0")
	s.edit(labcluster.ClusterFile, "count: 1\n", "count: 3\n    skipLoadBalancerDeployment: true\n")
	s.edit(labcluster.ClusterFile, "192.0.2.100", "192.0.2.1")
	for range 2 {
		s.edit(labcluster.HardwareFile, "type=worker", "type=cp")
	}
	writeFile(t, filepath.Join(s.Dir(), "haproxy.cfg"), balancerConfig)
	start(t, s.command("haproxy", "-db", "-f", "haproxy.cfg"))
	s.create().exit(0, 2*clusterLimit)
	s.awaitThreeReady("etcd")
	s.awaitThreeReady("kube-apiserver")

	// The other two are a majority.
	s.powerOff()
	s.awaitKubectl("created", "create", "configmap", "written-without-the-first")
}
