# Renews a control plane node's certificates with the CA that the node has.
set -eu
config=$(mktemp)
trap 'rm -f "$config"' EXIT
# With a file of its own, kubeadm asks neither the API server nor the internet.
cat >"$config" <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short)
YAML
kubeadm certs renew all --config "$config" >&2
sync

# These read some of their certificates only when they start. The kubelet starts them again.
for program in etcd kube-apiserver kube-controller-manager kube-scheduler kube-vip; do
	for container in $(ctr -n k8s.io containers list -q "labels.\"io.kubernetes.container.name\"==$program,labels.\"io.kubernetes.pod.namespace\"==kube-system"); do
		# The list has the containers that ended earlier, too.
		ctr -n k8s.io tasks kill "$container" 2>/dev/null || true
	done
done
