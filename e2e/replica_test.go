package e2e

import (
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/kubetest"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

func (m managed) wantReplicaRefused(want string, flags ...string) {
	m.t.Helper()
	replica := m.replica("east", flags...)
	replica.exit(1, commandLimit)
	wantAll(m.t, replica.text(), want)
}

func TestAReplicaNamesWhatItsClusterLacks(t *testing.T) {
	t.Parallel()
	m := newManaged(t, lab.Machine{})
	m.writeKubeconfig(accountKubeconfig, "expired")
	m.wantReplicaRefused("does not accept this login")
	m.writeKubeconfig(accountKubeconfig, kubetest.AdminToken)
	m.wantReplicaRefused("lacks the CRDs of clusters.anywhere.eks.amazonaws.com")

	m.apply("-k", "standalone")
	m.logIn()
	m.wantReplicaRefused("may not create leases.coordination.k8s.io in other", "--namespace", "other")
	m.wantReplicaRefused("--webhook-address chooses another place", "--webhook-address", "192.0.2.22")
	m.kubectl("delete", "mutatingwebhookconfiguration,validatingwebhookconfiguration", "ingot")
	m.wantReplicaRefused("lacks Ingot's webhook configurations")
	m.kubectl("delete", "clusterrolebinding", "ingot-cluster-api")
	m.wantReplicaRefused("may not get machinedrainrules.cluster.x-k8s.io")

	// This is the mark of `clusterctl init`.
	m.kubectl("label", "crd", "clusters.cluster.x-k8s.io", "cluster.x-k8s.io/provider=cluster-api")
	m.wantReplicaRefused("`kubectl label crd clusters.cluster.x-k8s.io app.kubernetes.io/managed-by-`")
	m.kubectl("label", "crd", "clusters.cluster.x-k8s.io", "app.kubernetes.io/managed-by-")
	m.wantTheBaseRolesToDoForAProvider()
}

// wantTheBaseRolesToDoForAProvider uses the rights of --hardware-csv and of BMCs, which no other test of replicas does.
func (m managed) wantTheBaseRolesToDoForAProvider() {
	// The BMC is a host of the lab's whose ports are closed.
	writeFile(m.t, m.Dir()+"/spare.csv", "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk,bmc_ip,bmc_username,bmc_password\n"+
		"spare,02:00:5e:10:00:09,192.0.2.19,255.255.255.0,192.0.2.1,192.0.2.1,type=spare,/dev/sda,192.0.2.22,admin,secret\n")
	replica := m.replica("east", "--hardware-csv", "spare.csv")
	replica.await(saysServing, commandLimit)
	wantAll(m.t, replica.text(), "only a provider", "with no --tinkerbell-ip")
	m.applyCluster()
	m.await(labcluster.Name, "get", "kcp", inEKSA, "-o", "name")
	writeFile(m.t, m.Dir()+"/job.yaml", `apiVersion: bmc.tinkerbell.org/v1alpha1
kind: Job
metadata: {name: power}
spec: {machineRef: {name: bmc-spare, namespace: eksa-system}, tasks: [{powerAction: status}]}`)
	m.kubectl("apply", inEKSA, "-f", "job.yaml")
	m.await("startTime", "get", "tasks", inEKSA, "-o", "yaml")
	m.await("Unreachable", "get", "machines.bmc.tinkerbell.org", inEKSA, "-o", "yaml")
	// A bare "clusters" would mean EKS Anywhere's, which do get Ingot's finalizer.
	if finalizers := m.kubectl("get", "clusters.cluster.x-k8s.io,kcp", inEKSA, "-o", "jsonpath={.items[*].metadata.finalizers}"); finalizers != "" {
		m.t.Errorf("Ingot has done Cluster API's work: %s", finalizers)
	}
	wantNoRefusals(m.t, replica)
}
