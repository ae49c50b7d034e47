#!/bin/bash
# Brings this node to what plan.sh says, and restarts only what needs it. It runs as a service, so it outlasts the
# API server that it restarts, and starts again after a power cut. Every step is therefore safe to repeat.
set -euo pipefail
shopt -s nullglob
umask 022
job=${0%/*}
# Tests set this.
root=${ROOT:-}
given=$root/var/lib/ingot/given
staged=$root/var/lib/ingot/upgrade
kubernetes=$root/etc/kubernetes
containerd_config=$root/etc/containerd/config.toml
# shellcheck source=/dev/null
. "$job/plan.sh"

step() {
	echo "== $1"
	echo "$1" >"$job/step"
}

# A need is noted before its cause is written, since a second run would find no difference.
need() { touch "$job/need-$1" && sync "$job"; }
needs() { [ -e "$job/need-$1" ]; }

# put SOURCE MODE PATH never leaves half a file. The kubelet passes over a name that starts with a dot.
put() {
	local partial=${3%/*}/.${3##*/}.partial
	install -D -m "$2" "$1" "$partial"
	sync "$partial"
	mv -f "$partial" "$3"
}

# differs NAME FORMER WANTED goes by what an earlier change has given the node, or else by what its install did.
differs() { [ "$(cat "$given/$1" 2>/dev/null || echo "$2")" != "$3" ]; }

kube() { kubectl --kubeconfig "$kubernetes/admin.conf" --server "https://$address:6443" --request-timeout=1m "$@"; }

# await SECONDS COMMAND...
await() {
	local deadline=$((SECONDS + $1))
	until "${@:2}"; do
		((SECONDS < deadline)) || return 1
		sleep 2
	done
}

for part in files users host service endpoint kubernetes packages; do
	# shellcheck source=/dev/null
	. "$job/$part.sh"
done

save() {
	local path saved=()
	for path in /etc/kubernetes /var/lib/kubelet/{config.yaml,instance-config.yaml,kubeadm-flags.env} /etc/containerd/config.toml \
		/etc/netplan /etc/kubernetes-version $(service_paths) "${paths[@]}" "${former_paths[@]}"; do
		if [ -e "$root$path" ]; then saved+=("${path#/}"); else echo "$path"; fi
	done >"$job/absent"
	if [ -n "$version" ]; then
		for path in $(command -v kubeadm kubelet kubectl); do saved+=("${path#"$root"/}"); done
	fi
	printf '%s\n' "${saved[@]}" | tar -C "$root/" -cf "$job/before.partial" --exclude=etc/kubernetes/tmp --verbatim-files-from -T -
	sync
	mv "$job/before.partial" "$job/before.tar"
}

apply() {
	mkdir -p "$given/users"
	if [ -e "$given/paths" ]; then mapfile -t -O ${#former_paths[@]} former_paths <"$given/paths"; fi
	printf '%s\n' "${former_paths[@]}" "${paths[@]}" | sort -u | sed '/^$/d' >"$job/all-paths"
	put "$job/all-paths" 0600 "$given/paths"
	if [ -e "$job/before.tar" ]; then mend_after_power_cut; else save; fi
	change_users
	change_files
	change_mirror
	change_time_servers
	change_name_servers
	if needs units; then systemctl daemon-reload; fi
	if needs containerd; then
		step "restarting containerd"
		systemctl restart containerd
	fi
	change_service
	if [ "$role" = control-plane ]; then change_control_plane; fi
	if [ -n "$version" ]; then upgrade; else change_kubelet; fi
	share_endpoint
	echo "$api_server" >"$given/api-server"
	echo "$time_servers" >"$given/time-servers"
	echo "$name_servers" >"$given/name-servers"
	printf '%s\n' "${paths[@]}" >"$given/paths"
	update_packages
}

# undo leaves the users as they are now, so that a key that was to go stays gone. etcd cannot go back a version.
undo() {
	step "going back"
	[ -e "$job/before.tar" ] || return 0
	if needs endpoint; then stop_endpoint_unit; fi
	if needs service; then stop_new_service; fi
	tar -C "$root/" -xpf "$job/before.tar" --exclude=etc/kubernetes/manifests/etcd.yaml
	local path
	while read -r path; do rm -f "$root$path"; done <"$job/absent"
	sync
	systemctl daemon-reload
	if needs network; then netplan generate && networkctl reload; fi
	if needs endpoint; then undo_endpoint; fi
	if needs service; then restart_old_service; fi
	if needs containerd; then systemctl restart containerd; fi
	if needs kubelet; then systemctl restart kubelet; fi
	if [ "$role" = control-plane ]; then undo_control_plane; fi
}

conclude() {
	rm -rf "$job/before.tar" "$job/files" "$job/pki" "$job/ingot-node"
	sync
	put /dev/stdin 0600 "$job/outcome"
	sync
}

if [ $# -gt 0 ]; then
	"$1"
	exit
fi
exec >>"$job/log" 2>&1
# Each is a process of its own, since bash would not stop at a failure within a condition.
if [ ! -e "$job/failure" ]; then
	if bash "$0" apply; then
		rm -rf "$staged"
		echo done | conclude
		exit
	elif [ $? = "$reboots" ]; then
		exec systemctl reboot
	fi
fi
[ -e "$job/failure" ] || tail -n 15 "$job/log" | put /dev/stdin 0600 "$job/failure"
if bash "$0" undo; then verdict=undone; else verdict=stuck; fi
{ echo $verdict && cat "$job/failure"; } | conclude
