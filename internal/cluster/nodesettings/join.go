package nodesettings

import (
	_ "embed"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

const joinPath = ownFolder + "/join.sh"

//go:embed join.sh
var joinScript []byte

// JoinPatiently has a node that joins try again where kubeadm would give up.
// cloud-init runs all commands in one shell, so Cluster API's call of kubeadm finds this function.
func JoinPatiently(spec *bootstrapv1.KubeadmConfigSpec) {
	n := node{spec: spec}
	n.write(joinPath, "0644", joinScript)
	n.before(`kubeadm() { if [ "$1" = join ]; then sh ` + joinPath + ` "$@"; else command kubeadm "$@"; fi; }`)
}

// JoinsPatiently tells whether a configuration has had JoinPatiently.
func JoinsPatiently(spec bootstrapv1.KubeadmConfigSpec) bool { return hasFile(spec, joinPath) }
