# The time servers and the name servers, in the files that cloud-init wrote at the first boot.

change_time_servers() {
	differs time-servers "$former_time_servers" "$time_servers" || return 0
	step "changing the time servers"
	local file server
	echo unknown >"$given/time-servers"
	for file in "$root"/etc/chrony.con[f] "$root"/etc/chrony/chrony.con[f]; do
		[ -e "$file.default" ] || cp "$file" "$file.default"
		if [ -n "$time_servers" ]; then
			sed -E '/^(server|pool) /d' "$file.default"
			for server in $time_servers; do echo "server $server iburst"; done
		else
			grep -E '^(server|pool) ' "$file.default" | grep -vwFf <(tr ' ' '\n' <<<"${former_time_servers:-.none}") || true
			sed -E '/^(server|pool) /d' "$file.default"
		fi | put /dev/stdin 0644 "$file"
		systemctl restart chronyd.service || systemctl restart chrony.service
		return
	done
	file=$root/etc/systemd/timesyncd.conf.d/cloud-init.conf
	if [ -n "$time_servers" ]; then printf '[Time]\nNTP=%s\n' "$time_servers" | put /dev/stdin 0644 "$file"; else rm -f "$file"; fi
	systemctl restart systemd-timesyncd.service
}

netplan_file=$root/etc/netplan/50-cloud-init.yaml

change_name_servers() {
	differs name-servers "$former_name_servers" "$name_servers" || return 0
	step "changing the name servers"
	if [ ! -e "$netplan_file" ]; then
		echo "the node has no $netplan_file: put the row's name servers back, and change them on the node"
		return 1
	fi
	# shellcheck disable=SC2086
	edit_links 'link.setdefault("nameservers", {})["addresses"] = values' $name_servers
}

# edit_links STATEMENT VALUE... changes each link that has addresses. netplan would add a second file's
# list to the first one's, so that is edited. cloud-init has brought Python.
edit_links() {
	need network
	python3 - "$netplan_file" "${@:2}" >"$job/netplan" <<PYTHON
import sys, yaml
config, values = yaml.safe_load(open(sys.argv[1])), sys.argv[2:]
for kind in ("ethernets", "vlans", "bonds"):
    for link in config["network"].get(kind, {}).values():
        if link.get("addresses"):
            $1
yaml.safe_dump(config, sys.stdout)
PYTHON
	put "$job/netplan" 0600 "$netplan_file"
	netplan generate
	networkctl reload
}
