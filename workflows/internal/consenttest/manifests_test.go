package consenttest

import (
	"path/filepath"
	"strings"
	"testing"
)

// peoplesManifests has a namespace that nobody made, a time server's name, and Cluster API's older version.
const peoplesManifests = `apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata: {name: theirs, namespace: tink-system}
spec:
  interfaces:
  - netboot: {allowPXE: true}
    dhcp:
      mac: THE_MAC
      ip: {address: THE_ADDRESS, netmask: 255.255.255.0}
      time_servers: [ntp.example.com]
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: theirs, namespace: tink-system}
spec:
  infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: TinkerbellCluster, name: theirs}
`

func TestPeoplesManifestsApplyAsTheyAre(t *testing.T) {
	s := newSite(t, 1)
	m, server := s.machines[0], s.serve()
	s.write("theirs.yaml", strings.NewReplacer("THE_MAC", `"`+m.MAC.String()+`"`, "THE_ADDRESS", m.Address.String()).Replace(peoplesManifests))
	kubectl := func(args ...string) string {
		flags := []string{"--kubeconfig", filepath.Join(s.dir, stateDir, "kubeconfig"), "--cache-dir", filepath.Join(s.root, "kubectl")}
		return s.admin.Run("kubectl", append(args, flags...)...)
	}
	kubectl("apply", "-f", filepath.Join(s.dir, "theirs.yaml"))
	server.AwaitText(`time_servers "ntp.example.com"`)
	kubectl("wait", "-n", "tink-system", "hardware/theirs", "--for=condition=Valid", "--timeout=5m")
	if _, err := m.Netboot(t.Context(), s.adminAddress().String()); err != nil {
		t.Errorf("the machine cannot netboot: %v", err)
	}
}
