#!/bin/sh
# Ingot's local storage, on the node named $1. It follows the claims of its class
# for which the scheduler has chosen a node. That node makes a folder, and the
# control plane nodes, which alone may, make the PersistentVolume.
set -eu
self=$1
volumes=${VOLUMES_DIR:-/var/lib/ingot-volumes}
kubernetes=${KUBERNETES_DIR:-/etc/kubernetes}
kubeconfig=$kubernetes/admin.conf
[ -e "$kubeconfig" ] || kubeconfig=$kubernetes/kubelet.conf

# The API server has checked every field but the annotation, which is free text.
# shellcheck disable=SC2016
claims='{{if ne .type "DELETED"}}{{with $claim := .object}}{{with .spec.storageClassName}}{{if eq . "local"}}
{{- with $claim.metadata.annotations}}{{with index . "volume.kubernetes.io/selected-node"}}
{{- urlquery .}} {{with $claim.metadata}}{{.namespace}} {{.name}} {{.uid}}{{end}} {{with $claim.spec}}
{{- .resources.requests.storage}} {{range .accessModes}}{{.}},{{end}} {{if .volumeName}}bound
{{- else if or .dataSourceRef .selector (eq .volumeMode "Block")}}impossible{{else}}waiting{{end}}{{end}}{{"\n"}}
{{- end}}{{end}}{{end}}{{end}}{{end}}{{end}}'

# Any user of a pod may write to its folder. The one above keeps the node's users out.
make_folder() {
	[ -d "$volumes/pvc-$uid" ] || { mkdir -m 0777 "$volumes/pvc-$uid" && sync "$volumes"; }
}

make_volume() {
	kubectl --kubeconfig "$kubeconfig" apply --server-side --validate=false --request-timeout=2m -f - <<YAML
apiVersion: v1
kind: PersistentVolume
metadata: {name: "pvc-$uid"}
spec:
  storageClassName: local
  persistentVolumeReclaimPolicy: Retain
  capacity: {storage: "$size"}
  accessModes: [$modes]
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: "$namespace", name: "$name", uid: "$uid"}
  local: {path: "$volumes/pvc-$uid"}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: ["$node"]}]
YAML
}

# systemd starts the script again, which then sees every claim anew. Until then the others are served.
try_later() {
	(sleep 20 && kill $$) &
}

[ -d "$volumes" ] || mkdir -m 0700 "$volumes"
kubectl --kubeconfig "$kubeconfig" get persistentvolumeclaims --all-namespaces --watch --output-watch-events -o "go-template=$claims" |
	while read -r node namespace name uid size modes state; do
		if [ "$state" = impossible ]; then
			echo "$namespace/$name gets no volume: it asks for a block device, a data source or a selector" >&2
			continue
		fi
		if [ "$node" = "$self" ]; then make_folder || try_later; fi
		if [ "$state" = waiting ] && [ -e "$kubernetes/admin.conf" ]; then make_volume || try_later; fi
	done
