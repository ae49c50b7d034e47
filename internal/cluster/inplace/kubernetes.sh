# The kubelet and the control plane: their settings, certificates and version.

api_is_ready() { kube get --raw /readyz >/dev/null 2>&1; }
api_pods() { printf '%s\n' "$root"/var/log/pods/kube-system_kube-apiserver-*; }

# api_crashes tells of a new API server that has been started four times, which spares the wait for a time-out.
api_crashes() {
	local pod logs
	for pod in $(api_pods | grep -vxFf "$job/api-pods"); do
		logs=("$pod"/*/[3-9].log)
		if [ ${#logs[@]} -gt 0 ]; then
			echo "the new API server does not start:"
			cut -d' ' -f4- "${logs[0]}" | tail -n 5 | grep . && return 0
		fi
	done >"$job/crash"
	return 1
}

api_has_settled() {
	local now
	now=$(pidof kube-apiserver) || true
	api_crashes || { [ -n "$now" ] && [[ " $now " != *" $1 "* ]] && api_is_ready; }
}

# kubeadm does not flush what it writes, so a power cut may have left empty files.
mend_after_power_cut() {
	(cd "$root/" && find etc/kubernetes var/lib/kubelet/*.{yaml,env} -path etc/kubernetes/tmp -prune -o -type f -empty -print) >"$job/empty"
	tar -tf "$job/before.tar" | grep -xFf - "$job/empty" >"$job/lost" || return 0
	tar -C "$root/" -xpf "$job/before.tar" -T "$job/lost"
	systemctl restart kubelet
}

change_control_plane() {
	if differs api-server "$former_api_server" "$api_server"; then need api-server; fi
	if [ -z "$version" ] && [ "$renews" = false ] && ! needs api-server; then return; fi
	step "waiting for the API server"
	await "$patience" api_is_ready
	{ api_pods && echo none; } >"$job/api-pods"
	if [ ! -e "$job/objects.json" ]; then save_objects; fi
	if needs api-server; then make_api_certificate; fi
	# An upgrade writes the manifests, and renews the certificates, by itself.
	if [ -n "$version" ]; then return; fi
	if [ "$renews" = true ]; then
		step "renewing the certificates, and restarting the control plane"
		restart_api_server sh "$job/control-plane.sh"
	fi
	if needs api-server; then
		step "restarting the API server"
		restart_api_server write_api_manifest
		store_configuration
	fi
}

# These are what kubeadm changes in the cluster itself.
save_objects() {
	kube get -n kube-system --ignore-not-found -o json configmap/{kubeadm-config,kubelet-config,kube-proxy,coredns} \
		daemonset/kube-proxy deployment/coredns | sed '/^ *"resourceVersion": .*,$/d' >"$job/objects.partial"
	sync "$job/objects.partial"
	mv "$job/objects.partial" "$job/objects.json"
}

store_configuration() { await "$patience" kube patch -n kube-system configmap/kubeadm-config --patch-file "$job/kubeadm-config.json"; }

# kubeadm keeps a certificate that it finds, so it is given a folder with none.
make_api_certificate() {
	rm -rf "$job/pki"
	mkdir "$job/pki"
	cp "$kubernetes"/pki/ca.{crt,key} "$job/pki/"
	sed "s|^certificatesDir:.*|certificatesDir: $job/pki|" "$job/kubeadm.yaml" >"$job/certificate.yaml"
	kubeadm init phase certs apiserver --config "$job/certificate.yaml"
	put "$job/pki/apiserver.key" 0600 "$kubernetes/pki/apiserver.key"
	put "$job/pki/apiserver.crt" 0644 "$kubernetes/pki/apiserver.crt"
}

write_api_manifest() {
	local manifest=$kubernetes/manifests/kube-apiserver.yaml
	cp "$manifest" "$job/manifest"
	kubeadm init phase control-plane apiserver --config "$job/kubeadm.yaml"
	# Where only a mounted file has changed, the kubelet needs another reason to start a new pod.
	if cmp -s "$manifest" "$job/manifest"; then
		sed "s|^  annotations:\$|&\n    restarted-at: \"$(date +%s)\"|" "$job/manifest" | put /dev/stdin 0600 "$manifest"
	fi
	sync
}

# restart_api_server COMMAND... runs what brings that about, and waits for the new one.
restart_api_server() {
	local old
	old=$(pidof -s kube-apiserver)
	"$@"
	if ! await "$patience" api_has_settled "$old"; then
		echo "the new API server is not ready after $patience seconds"
		return 1
	fi
	if api_crashes; then cat "$job/crash" && return 1; fi
}

change_kubelet() {
	if needs kubelet-config; then
		step "writing the kubelet's settings"
		await "$patience" kubeadm upgrade node phase kubelet-config --patches "$kubernetes/patches"
		sync
	fi
	if needs kubelet; then restart_kubelet; fi
}

# A kubelet finds some faults in its settings only after a while, and is then started again by systemd.
restart_kubelet() {
	step "restarting the kubelet"
	systemctl restart kubelet
	local first
	first=$(systemctl show --value -p MainPID kubelet)
	sleep "${KUBELET_WATCH:-20}"
	if [ "$first" = 0 ] || [ "$(systemctl show --value -p MainPID kubelet)" != "$first" ]; then
		echo "the kubelet does not stay up:"
		journalctl -u kubelet -o cat -n 100 --no-pager | grep -iE '^[EF][0-9]|failed' | tail -n 3
		return 1
	fi
}

replace_program() { put "$staged/$version/$1" 0755 "$(command -v "$1")"; }

upgrade() {
	step "upgrading to $version with kubeadm"
	replace_program kubeadm
	need kubelet
	if [ "$is_first" = true ]; then store_configuration; fi
	local try begun
	for try in 1 2 3; do
		begun=$SECONDS
		if run_kubeadm; then break; fi
		# A quick failure may be that of an API server which is busy or just starting.
		if [ $try = 3 ] || ((SECONDS - begun > patience)) || [ -s "$job/crash" ]; then return 1; fi
		sleep 20
	done
	if [ "$is_first" = true ] && [ -n "$dns_image" ]; then
		await "$patience" kube set image -n kube-system deployment/coredns "coredns=$dns_image"
	fi
	replace_program kubelet
	replace_program kubectl
	echo "$version" | put /dev/stdin 0644 "$root/etc/kubernetes-version"
	rm -rf "$kubernetes/tmp"
	sync
	restart_kubelet
	if [ "$role" = control-plane ]; then await "$patience" api_is_ready; fi
	# The kubelet may collect the older images once it needs their room.
	local image
	for image in $(ctr -n k8s.io images list -q | grep -E '/kube-[a-z-]+:v' | grep -vF ":$version"); do
		ctr -n k8s.io images label "$image" io.cri-containerd.pinned= >/dev/null
	done
}

run_kubeadm() {
	local verb=node
	if [ "$is_first" = true ]; then verb=apply; fi
	kubeadm upgrade $verb --config "$job/upgrade.yaml" &
	local running=$!
	while kill -0 $running 2>/dev/null; do
		if [ "$role" = control-plane ] && api_crashes; then
			kill $running
			cat "$job/crash"
			return 1
		fi
		sleep 2
	done
	wait $running
}

undo_control_plane() {
	# The kubelet takes a moment to notice the old manifest, while the new API server may still answer.
	local _
	for _ in 1 2 3; do
		await "$patience" api_is_ready
		sleep "${API_WATCH:-10}"
	done
	if [ -e "$job/objects.json" ]; then await "$patience" kube replace --validate=false -f "$job/objects.json"; fi
}
