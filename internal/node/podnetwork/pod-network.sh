#!/bin/sh
# Ingot's built-in pod network.
#   bridge SUBNET  puts this node's pods on SUBNET.
#   follow RANGE   does so for the subnet that Kubernetes gives this node, and keeps
#                  a route to each other node's. RANGE holds the subnets of all.
set -eu
config=${CNI_CONFIG:-/etc/cni/net.d/10-ingot-bridge.conflist}
kubernetes=${KUBERNETES_DIR:-/etc/kubernetes}

bridge() {
	if grep -qsF "\"$1\"" "$config"; then return; fi
	mkdir -p "${config%/*}"
	cat >"$config.new" <<JSON
{
  "cniVersion": "1.0.0",
  "name": "ingot-bridge",
  "plugins": [
    {
      "type": "bridge",
      "bridge": "cni0",
      "isDefaultGateway": true,
      "hairpinMode": true,
      "ipam": {"type": "host-local", "subnet": "$1", "dataDir": "/run/cni-ipam"}
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
JSON
	sync "$config.new"
	mv "$config.new" "$config"
}

# Pods see each other's own addresses. Everyone else sees the node's.
masquerade() {
	set -- POSTROUTING -s "$1" ! -d "$1" -j MASQUERADE
	iptables -w -t nat -C "$@" 2>/dev/null || iptables -w -t nat -A "$@"
}

# A kubelet may otherwise read no node but its own.
let_nodes_list_nodes() {
	if [ ! -e "$kubernetes/admin.conf" ] || [ -e "$kubernetes/ingot-pod-network.granted" ]; then return; fi
	kubectl --kubeconfig "$kubernetes/admin.conf" apply --server-side --validate=false -f - <<YAML
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ingot-pod-network}
rules: [{apiGroups: [""], resources: [nodes], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ingot-pod-network}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ingot-pod-network}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}]
YAML
	: >"$kubernetes/ingot-pod-network.granted"
}

follow() {
	masquerade "$1"
	let_nodes_list_nodes
	kubectl --kubeconfig "$kubernetes/kubelet.conf" get nodes --watch --output-watch-events \
		-o 'jsonpath={.type},{.object.spec.podCIDR},{.object.status.addresses[?(@.type=="InternalIP")].address}{"\n"}' |
		while IFS=', ' read -r event subnet address _; do
			if [ -z "$subnet" ] || [ -z "$address" ]; then
				continue
			elif [ -n "$(ip -o address show to "$address")" ]; then
				bridge "$subnet"
				# The subnet may have been another node's.
				ip route flush "$subnet" proto static
			elif [ "$event" = DELETED ]; then
				ip route flush "$subnet" via "$address" proto static
			else
				ip route replace "$subnet" via "$address" proto static ||
					echo "no route to the pods of $address: nodes must share a subnet" >&2
			fi
		done
}

case ${1-} in
bridge | follow) "$@" ;;
*) exit 2 ;;
esac
