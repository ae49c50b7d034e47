# Removes from a worker all with which it could join its cluster again. $1 is the id of the boot that this is meant for.
set -eu
PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin
cd "${ROOT:-/}"

# A pod that was left behind must not harm the next node of the same name.
[ "$(cat proc/sys/kernel/random/boot_id)" = "$1" ]

for path in var/lib/kubelet/pki/kubelet-client* var/lib/kubelet/pki/kubelet-server* etc/kubernetes/*kubelet.conf \
	var/lib/cloud/seed/nocloud/user-data var/lib/cloud/instances/*/user-data.txt* var/lib/cloud/instances/*/cloud-config.txt \
	var/lib/cloud/instances/*/obj.pkl run/kubeadm/*.yaml; do
	if [ -f "$path" ] && [ ! -L "$path" ]; then shred --iterations=1 "$path"; fi
	rm -f "$path"
done

# With half a seed, cloud-init would take the machine for a new one, and drop its addresses and host keys.
if [ -d var/lib/cloud/seed/nocloud ]; then
	printf '#cloud-config\n{}\n' >var/lib/cloud/seed/nocloud/user-data
fi
systemctl disable --no-reload kubelet.service
sync

# These have the certificate in memory, and the kubelet needs it once more, to report this pod's success.
systemd-run --on-active=2min systemctl stop kubelet.service ingot-node.service ingot-pod-network.service ingot-local-storage.service
