# The files that the cluster file gives the node, and containerd's mirror.

mirror_login=/etc/ingot/mirror-login.toml
# The endpoint hangs on this, and nothing here could tell whether a new one works. So only the user's own is written, or the first.
kube_vip=/etc/kubernetes/manifests/kube-vip.yaml

# note_change PATH notes who has to read a file again.
note_change() {
	case $1 in
	/etc/kubernetes/patches/kubeletconfiguration*) need kubelet-config && need kubelet ;;
	/etc/default/kubelet | /etc/sysconfig/kubelet) need kubelet ;;
	/etc/ingot/proxy.env) need containerd && need kubelet ;;
	/etc/containerd/config.toml) need containerd ;;
	/etc/systemd/system/containerd.service*) need units && need containerd ;;
	/etc/systemd/system/kubelet.service*) need units && need kubelet ;;
	/etc/systemd/system/*) need units ;;
	/etc/ssh/*) need sshd ;;
	/etc/sysctl.d/*) need sysctl ;;
	esac
	if grep -qsF "mountPath: $1" "$kubernetes/manifests/kube-apiserver.yaml"; then need api-server; fi
}

holds_endpoint() { [[ $1 = "$kube_vip" || $1 = "$keepalived" || $1 = */ingot-endpoint.service ]]; }

is_wanted() { printf '%s\n' "${paths[@]}" | grep -xF -- "$1" >/dev/null; }

change_files() {
	local i path
	for i in "${!paths[@]}"; do
		path=${paths[i]}
		if [ "$path" = $mirror_login ] || [ "$path $writes_kube_vip" = "$kube_vip false" ]; then continue; fi
		if cmp -s "$job/files/$i" "$root$path"; then
			chmod "${modes[i]}" "$root$path"
			continue
		fi
		step "writing $path"
		note_change "$path"
		put "$job/files/$i" "${modes[i]}" "$root$path"
	done
	for path in "${former_paths[@]}"; do
		if [ -e "$root$path" ] && ! holds_endpoint "$path" && ! is_wanted "$path"; then
			step "removing $path"
			note_change "$path"
			rm "$root$path"
		fi
	done
	if is_wanted /etc/ingot/file-owners.sh; then sh -e "$root/etc/ingot/file-owners.sh"; fi
	if needs sshd; then systemctl try-reload-or-restart ssh.service || systemctl try-reload-or-restart sshd.service; fi
	if needs sysctl; then systemctl restart systemd-sysctl.service; fi
}

# change_mirror works on a copy, since the script that the first boot ran only adds to the file.
change_mirror() {
	local i draft=$job/containerd.toml
	grep -qxF /etc/ingot/use-mirror.sh "$job/all-paths" || return 0
	cp -p "$containerd_config" "$draft"
	if grep -qxF $mirror_login "$job/all-paths"; then sed -i '/^\[plugins\..*\.registry\.configs\..*\.auth\]$/,+2d' "$draft"; fi
	for i in "${!paths[@]}"; do
		if [ "${paths[i]}" = $mirror_login ]; then cp "$job/files/$i" "$job/login"; fi
	done
	if is_wanted /etc/ingot/use-mirror.sh; then sh "$root/etc/ingot/use-mirror.sh" "$draft" /etc/containerd/certs.d "$job/login"; fi
	if ! diff -qB "$draft" "$containerd_config" >/dev/null; then
		need containerd
		put "$draft" "$(stat -c %a "$draft")" "$containerd_config"
	fi
	rm "$draft"
}
