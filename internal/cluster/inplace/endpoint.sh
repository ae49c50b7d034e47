# The endpoint, as the only control plane node gives up its own hold of it, so that others can take it over.

keepalived=/etc/ingot/keepalived.sh

endpoint_answers() { kube --server "https://$shared_endpoint:6443" get --raw /readyz >/dev/null 2>&1; }

share_endpoint() {
	[ -n "$shared_endpoint" ] || return 0
	step "sharing the endpoint"
	if is_wanted $keepalived && ! command -v keepalived; then
		echo "the node is older than its group's image, and has no keepalived: install that package on it"
		return 1
	fi
	need endpoint
	if [ -e "$netplan_file" ]; then
		edit_links 'link["addresses"] = [a for a in link["addresses"] if a not in values]' "$shared_endpoint/32"
	elif [ -z "$(ip address show dev lo to "$shared_endpoint/32")" ] && ! needs endpoint-off-lo; then
		echo "the node has no $netplan_file, from which the endpoint's address could be taken"
		return 1
	fi
	need endpoint-off-lo
	stop_endpoint_unit
	ip -4 address flush to "$shared_endpoint/32"
	if is_wanted $keepalived; then systemctl enable --now ingot-endpoint.service; fi
	if ! await "$patience" endpoint_answers; then
		echo "nothing has taken up the endpoint after $patience seconds"
		return 1
	fi
}

stop_endpoint_unit() {
	if [ -e "$root/etc/systemd/system/ingot-endpoint.service" ]; then systemctl disable --now ingot-endpoint.service; fi
}

# undo_endpoint comes once the files are back. A node with a template of the user's own has had this unit before.
undo_endpoint() {
	if [ -e "$root/etc/systemd/system/ingot-endpoint.service" ]; then systemctl enable --now ingot-endpoint.service; fi
}
