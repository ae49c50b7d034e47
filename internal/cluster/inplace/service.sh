# ingot-node. Its units are among the node's files, and the job has the program only if the node is to get another.

node_program=/usr/local/sbin/ingot-node
# A node of the first release has these in its place.
scripts=(ingot-pod-network ingot-local-storage)

service_paths() {
	[ -e "$job/ingot-node" ] || return 0
	local script
	echo $node_program
	for script in "${scripts[@]}"; do printf '%s\n' "/usr/local/sbin/$script" "/etc/systemd/system/$script.service"; done
}

service_is_new() { grep -qxF $node_program "$job/absent"; }
service_is_up() { [ "$(systemctl show --value -p StatusText ingot-node.service)" = serving ]; }

change_service() {
	[ -e "$job/ingot-node" ] || return 0
	step "starting ingot-node"
	put "$job/ingot-node" 0755 "$root$node_program"
	# Pods that run already would otherwise be cut off until the service has caught up.
	if service_is_new && ! needs service; then open_pod_network; fi
	need service
	systemctl enable ingot-node.service
	systemctl restart ingot-node.service
	if ! await "$patience" service_is_up; then
		echo "ingot-node does not serve after $patience seconds:"
		journalctl -u 'ingot-node*' -o cat -n 5 --no-pager
		return 1
	fi
	local script
	for script in "${scripts[@]}"; do
		systemctl stop "$script.service" 2>/dev/null || true
		rm -f "$root/usr/local/sbin/$script" "$root"/etc/systemd/system/{,multi-user.target.wants/}"$script.service"
	done
}

open_pod_network() {
	if grep -qF -- ' --pods ' "$root/etc/systemd/system/ingot-node.service"; then "$root$node_program" open; fi
}

# stop_new_service comes while the new files are still there, and restart_old_service once the old ones are back.
stop_new_service() {
	# An undo that was cut short may have removed them.
	if ! service_is_new || [ ! -e "$root$node_program" ] || [ ! -e "$root/etc/systemd/system/ingot-node.service" ]; then return 0; fi
	systemctl disable --now ingot-node.service
	systemctl stop ingot-node-grant.service 2>/dev/null || true
	open_pod_network
}

restart_old_service() {
	local script
	service_is_new || systemctl restart ingot-node.service
	for script in "${scripts[@]}"; do
		if [ -e "$root/etc/systemd/system/$script.service" ]; then systemctl enable --now "$script.service"; fi
	done
}
